//! The install of an operator that runs on this machine.

use serde_json::json;

use super::install::Install;
use crate::{
    diagnostic::Result,
    model::{config::Config, description::Description},
};

pub fn local_install(
    config: &Config,
    description: &Description,
) -> Result<opgen_control_plane::Install> {
    let install = Install::new(config, description)?;
    let webhooks = install.webhooks.as_ref();
    let crds = install.crds.iter().map(|crd| {
        let mut definition = crd.definition.clone();
        if let Some(webhooks) = webhooks.filter(|_| crd.is_converted) {
            definition["spec"]["conversion"] = webhooks.conversion.clone();
        }
        definition
    });
    let configurations = webhooks
        .iter()
        .flat_map(|webhooks| &webhooks.configurations);
    let configurations =
        configurations.map(|(kind, entries)| json!({"kind": kind, "webhooks": entries}));
    // It runs in no namespace here, so what is limited to one is granted in all.
    let rules = &install.rules;
    let limited = rules
        .by_namespace
        .values()
        .flatten()
        .chain(&rules.own_namespace);
    let rules = rules.all.iter().chain(limited).map(|rule| json!(rule));
    Ok(opgen_control_plane::Install::new(
        crds.collect(),
        rules.collect(),
        configurations.collect(),
    ))
}
