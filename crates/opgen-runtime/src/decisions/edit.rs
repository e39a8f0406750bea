//! Turns the author's change to a typed object into a merge patch of the stored one.
//!
//! The type may lack fields that the server has, and a merge patch replaces lists whole. So only the
//! difference is carried over, into the stored object.

use opgen_common::json::{drop_nulls, same};
use serde_json::{Map, Value};

/// `before` is `stored` as the author's type spells it. `None` if nothing would change.
pub(crate) fn edit_patch(stored: &Value, mut before: Value, mut after: Value) -> Option<Value> {
    drop_nulls(&mut before);
    drop_nulls(&mut after);
    difference(stored, carried(stored, &before, &after))
}

fn carried(stored: &Value, before: &Value, after: &Value) -> Value {
    match (stored, before, after) {
        _ if before == after => stored.clone(),
        (Value::Object(fields), Value::Object(old), Value::Object(new)) => {
            let mut fields = fields.clone();
            fields.retain(|name, _| new.contains_key(name) || !old.contains_key(name));
            let is_same_condition = old.contains_key("lastTransitionTime")
                && ["type", "status"]
                    .iter()
                    .all(|field| before[field] == after[field]);
            for (name, value) in new {
                if before[name] != *value && !(is_same_condition && name == "lastTransitionTime") {
                    fields.insert(name.clone(), carried(&stored[name], &before[name], value));
                }
            }
            fields.into()
        }
        (Value::Array(items), Value::Array(old), Value::Array(new)) if items.len() == old.len() => {
            let item = |(index, item): (usize, &Value)| match origin(old, new, index) {
                Some(at) => carried(&items[at], &old[at], item),
                None => item.clone(),
            };
            new.iter().enumerate().map(item).collect()
        }
        _ => after.clone(),
    }
}

/// Which of the `old` items has become the one at `index` of `new`.
fn origin(old: &[Value], new: &[Value], index: usize) -> Option<usize> {
    let item = &new[index];
    let is_in_place = old.get(index) == Some(item);
    let unchanged = || old.iter().position(|earlier| earlier == item);
    let renewed = || match ["name", "type"]
        .into_iter()
        .find(|key| item[key].is_string())
    {
        Some(key) => old
            .iter()
            .position(|earlier| earlier[key] == item[key] && !new.contains(earlier)),
        None => (old.len() == new.len() && !new.contains(&old[index])).then_some(index),
    };
    is_in_place
        .then_some(index)
        .or_else(unchanged)
        .or_else(renewed)
}

fn difference(old: &Value, new: Value) -> Option<Value> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let gone = old.keys().filter(|name| !new.contains_key(*name));
            let mut patch = Map::from_iter(gone.map(|name| (name.clone(), Value::Null)));
            for (name, value) in new {
                if !old.contains_key(&name) && is_unstored(&name, &value) {
                    continue;
                }
                let change = difference(old.get(&name).unwrap_or(&Value::Null), value);
                patch.extend(change.map(|change| (name, change)));
            }
            (!patch.is_empty()).then(|| patch.into())
        }
        (old, new) => (!same(old, &new)).then_some(new),
    }
}

/// `labels_mut` and the like make an empty value that the server would not store. Elsewhere one has a
/// meaning: an empty selector selects everything.
fn is_unstored(name: &str, value: &Value) -> bool {
    let names = [
        "annotations",
        "binaryData",
        "conditions",
        "data",
        "finalizers",
        "labels",
        "ownerReferences",
        "status",
    ];
    let is_empty =
        value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty);
    is_empty && names.contains(&name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_change_is_sent_and_what_the_type_lacks_stays() {
        let ready =
            |status, time| json!({"type": "Ready", "status": status, "lastTransitionTime": time});
        for (stored, before, after, expected) in [
            (
                json!({"a": 1, "new": 1}),
                json!({"a": 1, "b": null}),
                json!({"a": 1}),
                None,
            ),
            (json!({"a": 1.0}), json!({"a": 1.0}), json!({"a": 1}), None),
            (
                json!({}),
                json!({}),
                json!({"labels": {}, "finalizers": []}),
                None,
            ),
            (
                json!({}),
                json!({}),
                json!({"selector": {}}),
                Some(json!({"selector": {}})),
            ),
            (
                json!({}),
                json!({"default": 1}),
                json!({"default": 1, "a": 1}),
                Some(json!({"a": 1})),
            ),
            (
                json!({"m": {"a": 1, "b": 1, "new": 1}}),
                json!({"m": {"a": 1, "b": 1}}),
                json!({"m": {"a": 2, "b": null}}),
                Some(json!({"m": {"a": 2, "b": null}})),
            ),
            (
                json!({"l": [{"name": "a", "new": 1}, {"name": "b", "new": 2}, {"name": "c", "new": 3}]}),
                json!({"l": [{"name": "a"}, {"name": "b"}, {"name": "c"}]}),
                json!({"l": [{"name": "d"}, {"name": "c"}, {"name": "b", "x": 1}]}),
                Some(
                    json!({"l": [{"name": "d"}, {"name": "c", "new": 3}, {"name": "b", "new": 2, "x": 1}]}),
                ),
            ),
            (
                json!({"l": [{"x": 1, "new": 1}]}),
                json!({"l": [{"x": 1}]}),
                json!({"l": [{"x": 2}]}),
                Some(json!({"l": [{"x": 2, "new": 1}]})),
            ),
            (
                json!([ready("True", 1)]),
                json!([ready("True", 1)]),
                json!([ready("True", 2)]),
                None,
            ),
            (
                json!([ready("True", 1)]),
                json!([ready("True", 1)]),
                json!([ready("False", 2)]),
                Some(json!([ready("False", 2)])),
            ),
        ] {
            assert_eq!(edit_patch(&stored, before, after), expected, "{stored}");
        }
    }
}
