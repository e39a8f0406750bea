//! The author's part of the ClusterServiceVersion.

use k8s_openapi::api::apps::v1::DeploymentSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    diagnostic::{Context, Error, Result},
    formats::{json::list, yaml},
    project::{Project, templates},
};

/// Where opgen writes into it.
const MAPS: [&str; 4] = [
    "/metadata",
    "/metadata/annotations",
    "/spec",
    "/spec/customresourcedefinitions",
];

pub(super) fn read_or_create(project: &mut Project) -> Result<Value> {
    let path = project.config.bundle_base();
    if project.staged.read(&path)?.is_none() {
        let variables = json!({"name": project.config.name, "domain": project.config.domain});
        project.write_new(
            &path,
            &templates::render("bundle/base.yaml.tera", &variables)?,
        )?;
    }
    let objects = yaml::objects(&project.staged.read(&path)?.unwrap_or_default());
    let mut objects =
        objects.context_and_cure(format!("cannot read {path}"), "correct that line")?;
    let cure = "correct it, or delete the file to get a new one";
    let base = objects
        .pop()
        .filter(|object| objects.is_empty() && object["kind"] == "ClusterServiceVersion");
    let base = base
        .ok_or_else(|| Error::new(format!("{path} must hold one ClusterServiceVersion"), cure))?;
    let is_no_map = |pointer: &&str| {
        base.pointer(pointer)
            .is_some_and(|value| !value.is_object() && !value.is_null())
    };
    if let Some(pointer) = MAPS.into_iter().find(is_no_map) {
        let cause = format!("in {path}, {} must be a map", pointer.replace('/', "."));
        return Err(Error::new(cause, cure));
    }
    let mut annotations = base["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten();
    if let Some((key, _)) = annotations.find(|(_, value)| !value.is_string() && !value.is_null()) {
        return Err(Error::new(
            format!("in {path}, the annotation {key} is no text"),
            "put it in quotes",
        ));
    }
    if !deployment_in(&base).is_null() {
        let what = format!("in {path}, the spec of the deployment is malformed");
        DeploymentSpec::deserialize(deployment_in(&base)).context_and_cure(what, cure)?;
    }
    Ok(base)
}

fn deployment_in(base: &Value) -> &Value {
    &base["spec"]["install"]["spec"]["deployments"][0]["spec"]
}

/// Merges in what the author says of the Deployment's `spec`. Their container with the manager's name, or with none,
/// is merged into the manager, and the others run beside it.
pub(super) fn patch_deployment(base: &Value, spec: &mut Value) {
    const CONTAINERS: &str = "/template/spec/containers";
    let mut patch = Some(deployment_in(base).clone())
        .filter(Value::is_object)
        .unwrap_or(json!({}));
    if let Some(Value::Array(containers)) = patch.pointer_mut(CONTAINERS)
        && let Some(mut manager) = spec
            .pointer(CONTAINERS)
            .map(|containers| containers[0].clone())
    {
        let name = manager["name"].clone();
        let is_manager = |container: &mut Value| {
            container.is_object() && (container["name"].is_null() || container["name"] == name)
        };
        for mut theirs in containers.extract_if(.., is_manager) {
            for field in ["args", "env", "ports"] {
                let added = list(&theirs[field]);
                let is_replaced = |entry: &&Value| {
                    entry["name"].is_string()
                        && added.iter().any(|new| new["name"] == entry["name"])
                };
                let kept = list(&manager[field])
                    .iter()
                    .filter(|entry| !is_replaced(entry));
                theirs[field] = kept.chain(added).cloned().collect();
            }
            json_patch::merge(&mut manager, &theirs);
        }
        containers.insert(0, manager);
    }
    json_patch::merge(spec, &patch);
}
