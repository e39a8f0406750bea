//! Fills in a value as the API server does before it validates.

use serde_json::Value;

use super::fields;

/// `value` as it is validated: without the nulls that the server drops, and with defaults.
pub fn defaulted(node: &Value, mut value: Value) -> Value {
    match &mut value {
        Value::Object(members) => {
            let schema_of = |name: &str| {
                node["properties"]
                    .get(name)
                    .unwrap_or(&node["additionalProperties"])
            };
            members.retain(|name, it| {
                !it.is_null() || !schema_of(name).is_object() || schema_of(name)["nullable"] == true
            });
            for (name, field) in fields(node).filter(|(_, it)| !it["default"].is_null()) {
                members
                    .entry(name)
                    .or_insert_with(|| field["default"].clone());
            }
            for (name, member) in members {
                *member = defaulted(schema_of(name), member.take());
            }
        }
        Value::Array(items) => {
            items
                .iter_mut()
                .for_each(|it| *it = defaulted(&node["items"], it.take()));
        }
        _ => {}
    }
    value
}
