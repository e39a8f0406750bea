//! Makes a child drift, as a manual edit would.

use std::collections::VecDeque;

use serde_json::{Map, Value, json};

use crate::{
    cluster::{
        ApiClient,
        verify::{
            inventory::{self, Object},
            transcript::Intent,
        },
    },
    formats::json::{list, pointer_to},
};

/// A writer that does not apply also owns the defaults that the server fills in, which it never meant to keep.
/// So only these fields of its are edited.
const SURELY_MEANT: [&str; 6] = [
    "/data",
    "/rules",
    "/spec/replicas",
    "/spec/schedule",
    "/spec/selector",
    "/subjects",
];

/// Changes some field that the operator owns and maintains, and the server lets change. Returns where, and from what.
pub fn edit(api: &ApiClient, child: &Object, intent: &Intent) -> Option<(String, Value)> {
    let manager = inventory::authors_of(&child.value).next()?;
    let owned = &manager["fieldsV1"];
    let is_meant = |pointer: &str| {
        manager["operation"] == "Apply"
            || SURELY_MEANT.iter().any(|meant| pointer.starts_with(meant))
    };
    let path = child.resource.path_of(&child.value);
    let mut pending = VecDeque::from([(String::new(), owned, &child.value)]);
    while let Some((pointer, owned, value)) = pending.pop_back() {
        if !intent.maintains(&pointer) {
            continue;
        }
        let changed = match value {
            Value::Number(number) => json!(number.as_i64().map(|whole| whole + 1)),
            Value::String(text) => json!(format!("{text}x")),
            Value::Bool(flag) => json!(!flag),
            _ => Value::Null,
        };
        let patch = json!([{"op": "replace", "path": pointer, "value": changed}]);
        if !changed.is_null() && is_meant(&pointer) && api.send("PATCH", &path, &patch).is_ok() {
            return Some((pointer, value.clone()));
        }
        let is_owned_whole = owned.as_object().is_some_and(Map::is_empty);
        for (name, part) in parts(value).filter(|(name, _)| name != "metadata") {
            let pointer = pointer_to(&pointer, &name);
            if let Some(owned) = owned.get(format!("f:{name}")) {
                pending.push_back((pointer, owned, part));
            } else if is_owned_whole {
                // This field is tried last, as an empty map that the server has filled in also looks wholly owned.
                pending.push_front((pointer, owned, part));
            }
        }
    }
    None
}

fn parts(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let fields = value.as_object().into_iter().flatten();
    let items = list(value).iter().enumerate();
    let fields = fields.map(|(name, field)| (name.clone(), field));
    fields.chain(items.map(|(index, item)| (index.to_string(), item)))
}
