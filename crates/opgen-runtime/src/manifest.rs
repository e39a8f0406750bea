//! Objects as people write them: read from YAML, and filled in with a CRD's defaults.

use serde_json::Value;

use crate::json::text;

/// The documents, without the empty ones, and the items of any `List`.
pub fn objects_in(yaml: &str) -> Result<Vec<Value>, String> {
    // The default budget is too small for the largest public CRDs.
    let options = serde_saphyr::options! {
        with_snippet: false,
        // As kubectl reads `defaultMode: 0644`.
        legacy_octal_numbers: true,
        budget: serde_saphyr::budget! {
            max_depth: 100,
            max_nodes: 2_000_000,
            max_events: 4_000_000,
        },
    };
    let yaml = yaml.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(&yaml, options)
        .map_err(|it| it.to_string())?;
    let objects = documents.into_iter().flat_map(|mut document| {
        let is_list = text(&document["kind"]).ends_with("List");
        match document.get_mut("items").filter(|_| is_list) {
            Some(Value::Array(items)) => std::mem::take(items),
            _ => vec![document],
        }
    });
    let objects = Vec::from_iter(objects.filter(|it| !it.is_null()));
    for (number, object) in (1..).zip(&objects) {
        for (field, value) in [
            ("apiVersion", &object["apiVersion"]),
            ("kind", &object["kind"]),
            ("metadata.name", &object["metadata"]["name"]),
        ] {
            if text(value).is_empty() {
                return Err(format!("its object number {number} has no {field}"));
            }
        }
    }
    Ok(objects)
}

/// `value` as the API server validates it: without the nulls that it drops, and with defaults.
pub fn defaulted(schema: &Value, mut value: Value) -> Value {
    match &mut value {
        Value::Object(members) => {
            let properties = &schema["properties"];
            let schema_of =
                |name: &str| (properties.get(name)).unwrap_or(&schema["additionalProperties"]);
            members.retain(|name, it| {
                !it.is_null() || !schema_of(name).is_object() || schema_of(name)["nullable"] == true
            });
            for (name, property) in properties.as_object().into_iter().flatten() {
                if !property["default"].is_null() {
                    (members.entry(name)).or_insert_with(|| property["default"].clone());
                }
            }
            for (name, member) in members {
                *member = defaulted(schema_of(name), member.take());
            }
        }
        Value::Array(items) => {
            for item in items {
                *item = defaulted(&schema["items"], item.take());
            }
        }
        _ => {}
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leading_zero_means_octal() {
        let yaml =
            "{apiVersion: v1, kind: A, metadata: {name: a}, modes: [0644, 0, 0.5, '0644', 10]}";
        let expected = serde_json::json!([420, 0, 0.5, "0644", 10]);
        assert_eq!(objects_in(yaml).unwrap()[0]["modes"], expected);
    }
}
