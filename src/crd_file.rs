//! Reads CRDs as people have them: YAML or JSON, one or many, in a `List` or not, v1 or v1beta1.

use std::path::Path;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    diagnostic::{Error, Result},
    disk,
    plan::plain,
    schema::{self, list, text},
    yaml,
};

pub fn read(path: &Path) -> Result<Vec<Value>> {
    let name = path.display().to_string();
    let text = disk::read(path)?;
    let text =
        text.ok_or_else(|| Error::new(format!("there is no file {name}"), "check the path"))?;
    parse(&name, &text)
}

/// Every CRD in `text`, as v1. `name` is for messages.
pub fn parse(name: &str, text: &str) -> Result<Vec<Value>> {
    let is_template = text
        .lines()
        .any(|it| it.trim_start().starts_with("{{") || it.contains(": {{"));
    let refusal = |cause: String, cure| match is_template {
        true => Error::new(
            format!("{name} is a Helm template, not YAML"),
            "render it first, with `helm template`",
        ),
        false => Error::new(cause, cure),
    };
    let objects = yaml::objects(&plain(text));
    let mut crds = objects
        .map_err(|why| refusal(format!("cannot read {name}: {why}"), "correct that line"))?;
    crds.retain(|it| it["kind"] == "CustomResourceDefinition");
    if crds.is_empty() {
        let cure = "give a file such as `kubectl get crd NAME -o yaml` prints";
        return Err(refusal(
            format!("{name} holds no CustomResourceDefinition"),
            cure,
        ));
    }
    for crd in &mut crds {
        if crd["apiVersion"] == "apiextensions.k8s.io/v1beta1" && crd["spec"].is_object() {
            upgrade(crd);
        }
        let versions = list(&crd["spec"]["versions"]);
        let names = [
            &crd["spec"]["group"],
            &crd["spec"]["names"]["kind"],
            &crd["spec"]["names"]["plural"],
        ];
        let mut names = names
            .into_iter()
            .chain(versions.iter().map(|it| &it["name"]));
        if versions.is_empty() || !names.all(Value::is_string) {
            let cause = format!("a CRD in {name} lacks its group, kind, plural or versions");
            return Err(refusal(cause, "give the whole CRD, not a patch to one"));
        }
        if let Err(error) = CustomResourceDefinitionSpec::deserialize(&crd["spec"]) {
            let cause = format!("the CRD {} in {name} is malformed: {error}", name_of(crd));
            return Err(refusal(
                cause,
                "correct that value; the API server would refuse it too",
            ));
        }
    }
    Ok(crds)
}

pub fn name_of(crd: &Value) -> String {
    format!(
        "{}.{}",
        text(&crd["spec"]["names"]["plural"]),
        text(&crd["spec"]["group"])
    )
}

pub fn has_conversion(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

pub fn stored_version(crd: &Value) -> &str {
    let mut versions = list(&crd["spec"]["versions"]).iter();
    let stored = versions.find(|it| it["storage"] == true);
    stored.map_or("", |it| text(&it["name"]))
}

/// v1beta1 could say once, for all versions, what v1 says in each.
fn upgrade(crd: &mut Value) {
    crd["apiVersion"] = "apiextensions.k8s.io/v1".into();
    let spec = &mut crd["spec"];
    let mut take = |field: &str| {
        spec.as_object_mut()
            .and_then(|it| it.remove(field))
            .unwrap_or_default()
    };
    let prunes = take("preserveUnknownFields") == false;
    let shared = [
        ("schema", take("validation")),
        ("subresources", take("subresources")),
        ("additionalPrinterColumns", take("additionalPrinterColumns")),
    ];
    let only = json!([{"name": take("version"), "served": true, "storage": true}]);
    let mut versions = Some(take("versions"))
        .filter(Value::is_array)
        .unwrap_or(only);
    for version in versions
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter(|it| it.is_object())
    {
        for (field, value) in &shared {
            if version.get(field).is_none() && !value.is_null() {
                version[field] = value.clone();
            }
        }
        let columns = version
            .get_mut("additionalPrinterColumns")
            .and_then(Value::as_array_mut);
        for column in columns
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            column
                .remove("JSONPath")
                .map(|it| column.insert("jsonPath".to_owned(), it));
        }
        if !schema::root(version).is_object() {
            version["schema"] = json!({"openAPIV3Schema": {"type": "object"}});
        }
        version["schema"]["openAPIV3Schema"]["type"] = "object".into();
        schema::walk_mut(
            &mut version["schema"]["openAPIV3Schema"],
            "",
            &mut |path, node| {
                // v1beta1 let a schema leave out a type that its other keywords imply.
                for (keyword, implied) in [("properties", "object"), ("items", "array")] {
                    if node.contains_key(keyword) {
                        node.entry("type").or_insert(implied.into());
                    }
                }
                if !prunes
                    && !node.contains_key(schema::INT_OR_STRING)
                    && !node.contains_key("additionalProperties")
                    && !path.starts_with(".metadata")
                    && node.get("type").is_none_or(|it| it == "object")
                {
                    node.insert(schema::PRESERVE.to_owned(), true.into());
                }
            },
        );
    }
    spec["versions"] = versions;
    if let Some(conversion) = spec.get_mut("conversion").and_then(Value::as_object_mut)
        && let Some(client) = conversion.remove("webhookClientConfig")
    {
        let reviews = conversion
            .remove("conversionReviewVersions")
            .unwrap_or(json!(["v1beta1"]));
        conversion.insert(
            "webhook".to_owned(),
            json!({"clientConfig": client, "conversionReviewVersions": reviews}),
        );
    }
    if spec["scope"].is_null() {
        spec["scope"] = "Namespaced".into();
    }
}

/// The v1 CRDs in the folder that `OPGEN_CRD_CORPUS` names, each with its file's name.
#[cfg(test)]
pub fn corpus() -> Vec<(String, Value)> {
    let Some(folder) = std::env::var_os("OPGEN_CRD_CORPUS") else {
        crate::ui::rendered("NOT CHECKED against public CRDs: OPGEN_CRD_CORPUS is not set");
        return Vec::new();
    };
    let mut crds = Vec::new();
    for file in std::fs::read_dir(folder)
        .unwrap()
        .map(|it| it.unwrap().path())
    {
        let name = file.file_name().unwrap().to_string_lossy().into_owned();
        if name.ends_with(".yaml")
            && !disk::read(&file)
                .unwrap()
                .unwrap()
                .contains("apiVersion: apiextensions.k8s.io/v1beta1")
        {
            crds.extend(
                read(&file)
                    .unwrap()
                    .into_iter()
                    .map(|crd| (name.clone(), crd)),
            );
        }
    }
    crds.sort_by(|a, b| a.0.cmp(&b.0));
    assert!(!crds.is_empty());
    crds
}
