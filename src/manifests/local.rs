//! The bundle for an operator that runs on this machine.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::install::Bundle;
use crate::{
    diagnostic::Result,
    formats::json::text,
    model::{config::Project, description::Description},
};

pub struct LocalInstall {
    pub crds: Vec<Value>,
    pub rules: Vec<Value>,
    pub configurations: Vec<Value>,
}

/// `server` is the port and certificate of the webhooks on loopback, if the API server can reach them.
pub fn local_install(
    project: &Project,
    description: &Description,
    server: Option<(u16, &str)>,
) -> Result<LocalInstall> {
    let bundle = Bundle::new(project, description)?;
    let mut crds: Vec<Value> = bundle.crds.iter().map(|it| it.definition.clone()).collect();
    let mut configurations = Vec::new();
    if let Some((port, certificate)) = server {
        let webhooks = bundle.webhooks.as_ref();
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
            .zip(&bundle.crds)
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
            let (version, name) = ("admissionregistration.k8s.io/v1", &project.name);
            configurations.push(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "webhooks": entries}));
        }
    }
    let rules = bundle.rules.all.iter().map(|it| json!(it)).collect();
    Ok(LocalInstall {
        crds,
        rules,
        configurations,
    })
}
