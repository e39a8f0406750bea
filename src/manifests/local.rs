//! The install of an operator that runs on this machine.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::install::Install;
use crate::{
    diagnostic::Result,
    formats::json::text,
    model::{config::Config, description::Description},
};

pub struct LocalInstall {
    pub crds: Vec<Value>,
    pub rules: Vec<Value>,
    pub configurations: Vec<Value>,
}

/// `server` is the port and certificate of the webhooks on loopback, if the API server can reach them.
pub fn local_install(
    config: &Config,
    description: &Description,
    server: Option<(u16, &str)>,
) -> Result<LocalInstall> {
    let install = Install::new(config, description)?;
    let mut crds: Vec<Value> = install
        .crds
        .iter()
        .map(|it| it.definition.clone())
        .collect();
    let mut configurations = Vec::new();
    if let Some((port, certificate)) = server {
        let webhooks = install.webhooks.as_ref();
        let point_here = |webhook: &mut Value| {
            let url = format!(
                "https://127.0.0.1:{port}{}",
                text(&webhook["clientConfig"]["service"]["path"])
            );
            webhook["clientConfig"] =
                json!({"url": url, "caBundle": ByteString(certificate.into())});
        };
        for (crd, _) in crds
            .iter_mut()
            .zip(&install.crds)
            .filter(|(_, it)| it.is_converted)
        {
            crd["spec"]["conversion"] = webhooks.map(|it| it.conversion.clone()).into();
            point_here(&mut crd["spec"]["conversion"]["webhook"]);
        }
        // Both, even if empty, so that a webhook that was removed from the code goes too.
        for kind in [
            "MutatingWebhookConfiguration",
            "ValidatingWebhookConfiguration",
        ] {
            let mut entries = webhooks
                .and_then(|it| it.configurations.get(kind))
                .cloned()
                .unwrap_or_default();
            entries.iter_mut().for_each(point_here);
            let (version, name) = ("admissionregistration.k8s.io/v1", &config.name);
            configurations.push(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "webhooks": entries}));
        }
    }
    // It runs in no namespace here, so what is limited to one is granted in all.
    let rules = &install.rules;
    let limited = (rules.by_namespace.values().flatten()).chain(&rules.own_namespace);
    let rules = rules
        .all
        .iter()
        .chain(limited)
        .map(|it| json!(it))
        .collect();
    Ok(LocalInstall {
        crds,
        rules,
        configurations,
    })
}
