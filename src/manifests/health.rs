//! Tells other tools which kinds report `Ready`, and how to read it.

use serde_json::{Map, Value, json};

use super::files::{Files, NOTICE, yaml_file};
use crate::{
    diagnostic::Result,
    model::description::{Crd, Description},
    project::templates,
};

pub fn files(description: &Description) -> Result<Files> {
    let kinds = description.kinds().filter_map(|versions| {
        let mut controllers = description.controllers.iter();
        let crd = versions.iter().find(|crd| can_be_ready(crd))?;
        controllers
            .any(|controller| (&*controller.group, &*controller.kind) == (crd.group(), crd.kind()))
            .then_some(crd)
    });
    let kinds = Vec::from_iter(kinds);
    let mut files = Files::new();
    if kinds.is_empty() {
        return Ok(files);
    }
    let names = String::from_iter(
        kinds
            .iter()
            .map(|crd| format!("{}.{}\n", crd.kind(), crd.group())),
    );
    let list =
        format!("# {NOTICE}\n# `make smoke-test` waits for the samples of these kinds.\n{names}");
    files.insert("config/ready-kinds.txt".to_owned(), list);

    let script = templates::raw("argocd/health.lua")?;
    let key = |crd: &Crd| {
        format!(
            "resource.customizations.health.{}_{}",
            crd.group(),
            crd.kind()
        )
    };
    let checks: Map<String, Value> = kinds.iter().map(|crd| (key(crd), script.into())).collect();
    let patch = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": checks});
    files.insert("config/argocd/health.yaml".to_owned(), yaml_file(&[patch])?);
    Ok(files)
}

fn can_be_ready(crd: &Crd) -> bool {
    let status = crd.entry().schema().property("status");
    let type_ = status.property("conditions").items().property("type");
    crd.has_status()
        && type_.exists()
        && type_
            .enum_values()
            .is_none_or(|values| values.contains(&"Ready".into()))
}
