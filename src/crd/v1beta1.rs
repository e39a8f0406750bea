//! Turns a v1beta1 CRD into a v1 one.

use serde_json::{Value, json};

use super::{
    VersionView, edit_schema,
    schema::{Keyword, SchemaBuf},
};

/// v1beta1 could say once, for all versions, what v1 says in each.
pub fn upgrade(crd: &mut Value) {
    crd["apiVersion"] = "apiextensions.k8s.io/v1".into();
    let spec = &mut crd["spec"];
    let mut take = |field: &str| {
        spec.as_object_mut()
            .and_then(|spec| spec.remove(field))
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
        .filter(|version| version.is_object())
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
                .map(|path| column.insert("jsonPath".to_owned(), path));
        }
        if !VersionView::new(version).schema().exists() {
            version["schema"] = json!({"openAPIV3Schema": {"type": "object"}});
        }
        edit_schema(version, |root| {
            root.set(Keyword::Type, "object");
            root.walk_mut(|path, node| make_structural(path, node, prunes));
        });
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

fn make_structural(path: &str, node: &mut SchemaBuf, prunes: bool) {
    // v1beta1 let a schema leave out a type that its other keywords imply.
    for (keyword, implied) in [(Keyword::Properties, "object"), (Keyword::Items, "array")] {
        if node.view().entry(keyword).is_some() {
            node.set_if_absent(Keyword::Type, implied);
        }
    }
    let entry = |keyword| node.view().entry(keyword);
    if !prunes
        && entry(Keyword::IntOrString).is_none()
        && entry(Keyword::AdditionalProperties).is_none()
        && !path.starts_with(".metadata")
        && entry(Keyword::Type).is_none_or(|type_| type_ == "object")
    {
        node.set(Keyword::PreserveUnknownFields, true);
    }
}
