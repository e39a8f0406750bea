//! Arithmetic on `fieldsV1` sets. `{}` is a field of the set, and `"."` says so of one that has
//! others below it. Null is the empty set.

use serde_json::{Map, Value, json};

use super::managed_fields::item_named;

/// Adds `more` to `set`.
pub(super) fn unite(set: &mut Value, more: &Value) {
    let Some(more) = more.as_object() else {
        return;
    };
    let Some(fields) = set.as_object_mut() else {
        return *set = more.clone().into();
    };
    if fields.is_empty() != more.is_empty() {
        fields.insert(".".to_owned(), json!({}));
    }
    for (key, below) in more {
        unite(fields.entry(key).or_insert(Value::Null), below);
    }
}

/// Takes the fields that `picks` chooses, with all below them, out of `set`. It is given a field's
/// path, in which list items keep their `k:` or `v:`, and what `object` has there.
pub(super) fn extract(
    set: &mut Value,
    object: &Value,
    picks: &impl Fn(&[&str], &Value) -> bool,
) -> Value {
    extract_below(set, object, &[], picks)
}

fn extract_below(
    set: &mut Value,
    object: &Value,
    path: &[&str],
    picks: &impl Fn(&[&str], &Value) -> bool,
) -> Value {
    let Some(fields) = set.as_object_mut().filter(|fields| !fields.is_empty()) else {
        return Value::Null;
    };
    let mut taken = Map::new();
    for (key, below) in fields.iter_mut().filter(|(key, _)| *key != ".") {
        let (step, value) = match key.strip_prefix("f:") {
            Some(name) => (name, &object[name]),
            None => (key.as_str(), item_named(key, object)),
        };
        let path = [path, &[step]].concat();
        let part = if picks(&path, value) {
            below.take()
        } else {
            extract_below(below, value, &path, picks)
        };
        if !part.is_null() {
            taken.insert(key.clone(), part);
        }
    }
    fields.retain(|_, below| !below.is_null());
    if fields.is_empty() {
        *set = Value::Null;
    }
    Some(taken).filter(|fields| !fields.is_empty()).into()
}

/// The field at `path` and all that `value` has below it. Lists count as one field.
pub(super) fn all_of(path: &[&str], value: &Value) -> Value {
    if let [first, rest @ ..] = path {
        return json!({format!("f:{first}"): all_of(rest, value)});
    }
    let mut set = json!({});
    for (name, field) in value.as_object().into_iter().flatten() {
        unite(&mut set, &all_of(&[name], field));
    }
    set
}

/// Whether `set` has the field at `path`, or any below it.
pub(super) fn reaches(set: &Value, path: &[&str]) -> bool {
    let mut steps = path.iter();
    steps
        .try_fold(set, |set, name| set.get(format!("f:{name}")))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_stays_in_a_union_when_others_join_below_it() {
        let alone = json!({"f:a": {}});
        let below = json!({"f:a": {"f:b": {}}});
        let both = json!({"f:a": {".": {}, "f:b": {}}});
        for (mut set, more, expected) in [
            (alone.clone(), &below, &both),
            (below.clone(), &alone, &both),
            (both.clone(), &both, &both),
            (Value::Null, &alone, &alone),
            (alone.clone(), &Value::Null, &alone),
        ] {
            unite(&mut set, more);
            assert_eq!(set, *expected);
        }
    }

    #[test]
    fn extracting_leaves_no_parent_behind_as_a_field() {
        let item = |name: &str| format!("k:{}", json!({"name": name}));
        let list = json!({item("set"): {".": {}, "f:name": {}, "f:x": {}}, item("unset"): {}});
        let mut set = json!({"f:a": {"f:b": {}}, "f:list": list});
        let object = json!({"a": {}, "list": [{"name": "set"}]});
        let taken = extract(&mut set, &object, &|_, value| value.is_null());
        assert_eq!(
            set,
            json!({"f:list": {item("set"): {".": {}, "f:name": {}}}})
        );
        let list = json!({item("set"): {"f:x": {}}, item("unset"): {}});
        assert_eq!(taken, json!({"f:a": {"f:b": {}}, "f:list": list}));
    }
}
