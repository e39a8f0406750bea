//! Fills in a value as the API server does before it validates.

use serde_json::Value;

use super::Schema;

/// `value` as it is validated: without the nulls that the server drops, and with defaults.
pub fn defaulted(schema: Schema, mut value: Value) -> Value {
    match &mut value {
        Value::Object(members) => {
            let schema_of = |name: &str| schema.field(name).unwrap_or(schema.map_values());
            members.retain(|name, it| {
                !it.is_null() || !schema_of(name).exists() || schema_of(name).is_nullable()
            });
            for (name, property) in schema.properties() {
                if let Some(default) = property.default() {
                    members.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, member) in members {
                *member = defaulted(schema_of(name), member.take());
            }
        }
        Value::Array(items) => {
            for item in items {
                *item = defaulted(schema.items(), item.take());
            }
        }
        _ => {}
    }
    value
}
