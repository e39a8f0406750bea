//! Reads CRDs as people have them: YAML or JSON, one or many, in a `List` or not, v1 or v1beta1.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionSpec;
use serde::Deserialize;
use serde_json::Value;

use super::{CrdView, v1beta1};
use crate::{
    diagnostic::{Error, Result},
    formats::{
        json::{list, spell_whole_numbers},
        line_endings::plain,
        yaml,
    },
};

/// Every CRD in `text`, as v1. `name` is for messages.
pub fn parse(name: &str, text: &str) -> Result<Vec<Value>> {
    let is_template = text
        .lines()
        .any(|line| line.trim_start().starts_with("{{") || line.contains(": {{"));
    let refusal = |cause: String, cure| {
        if is_template {
            Error::new(
                format!("{name} is a Helm template, not YAML"),
                "render it first, with `helm template`",
            )
        } else {
            Error::new(cause, cure)
        }
    };
    let objects = yaml::objects(&plain(text));
    let mut crds = objects
        .map_err(|why| refusal(format!("cannot read {name}: {why}"), "correct that line"))?;
    crds.retain(|object| object["kind"] == "CustomResourceDefinition");
    if crds.is_empty() {
        let cure = "give a file such as `kubectl get crd NAME -o yaml` prints";
        return Err(refusal(
            format!("{name} holds no CustomResourceDefinition"),
            cure,
        ));
    }
    read(name, crds).map_err(|error| {
        if is_template {
            refusal(String::new(), "")
        } else {
            error
        }
    })
}

/// The same for CRDs that are parsed already.
pub fn read(name: &str, mut crds: Vec<Value>) -> Result<Vec<Value>> {
    for crd in &mut crds {
        if crd["apiVersion"] == "apiextensions.k8s.io/v1beta1" && crd["spec"].is_object() {
            v1beta1::upgrade(crd);
        }
        spell_whole_numbers(crd);
        let versions = list(&crd["spec"]["versions"]);
        let names = [
            &crd["spec"]["group"],
            &crd["spec"]["names"]["kind"],
            &crd["spec"]["names"]["plural"],
        ];
        let mut names = names
            .into_iter()
            .chain(versions.iter().map(|version| &version["name"]));
        if versions.is_empty() || !names.all(Value::is_string) {
            let cause = format!("a CRD in {name} lacks its group, kind, plural or versions");
            return Err(Error::new(cause, "give the whole CRD, not a patch to one"));
        }
        if let Err(error) = CustomResourceDefinitionSpec::deserialize(&crd["spec"]) {
            let cause = format!(
                "the CRD {} in {name} is malformed: {error}",
                CrdView::new(crd).name()
            );
            return Err(Error::new(
                cause,
                "correct that value; the API server would refuse it too",
            ));
        }
    }
    Ok(crds)
}
