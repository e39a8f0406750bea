//! Fills in the defaults of a CRD's schema, as the API server does.

use serde_json::Value;

/// `value` as the API server validates it: without the nulls that it drops, and with defaults.
pub fn defaulted(schema: &Value, mut value: Value) -> Value {
    match &mut value {
        Value::Object(members) => {
            let properties = &schema["properties"];
            let schema_of = |name: &str| {
                properties
                    .get(name)
                    .unwrap_or(&schema["additionalProperties"])
            };
            members.retain(|name, member| {
                !member.is_null()
                    || !schema_of(name).is_object()
                    || schema_of(name)["nullable"] == true
            });
            for (name, property) in properties.as_object().into_iter().flatten() {
                if !property["default"].is_null() {
                    members
                        .entry(name)
                        .or_insert_with(|| property["default"].clone());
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
