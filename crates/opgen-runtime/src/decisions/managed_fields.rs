//! Reads the `fieldsV1` sets in which the server records who owns each field.

use opgen_common::json::{self, same};
use serde_json::{Map, Value};

use crate::model::object::Object;

/// The set of this operator's apply. Null if it has none.
pub(super) fn owned_fields(object: &Object) -> Value {
    let fields = object.owned_fields.as_ref();
    let fields = fields.and_then(|fields| serde_json::from_str(&fields.get()).ok());
    fields.unwrap_or_default()
}

pub(super) enum Step<'a> {
    Field(&'a str),
    Item(usize, &'a Value),
}

impl Step<'_> {
    /// The part of a `fieldsV1` set that lies behind this step.
    pub fn enter<'f>(&self, fields: &'f Value) -> Option<&'f Value> {
        match self {
            Self::Field(name) => fields.get(format!("f:{name}")),
            Self::Item(_, item) => {
                let entries = fields.as_object()?.iter();
                let matches = entries.filter_map(|(key, fields)| Some((fit(key, item)?, fields)));
                matches.max_by_key(|(fit, _)| *fit).map(|(_, item)| item)
            }
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Field(name) => format!(".{name}"),
            Self::Item(index, _) => format!("[{index}]"),
        }
    }
}

/// The item of `list` that a `fieldsV1` key names. Null if it has none.
pub(super) fn item_named<'a>(key: &str, list: &'a Value) -> &'a Value {
    let fitting = json::list(list)
        .iter()
        .filter_map(|item| Some((fit(key, item)?, item)));
    fitting
        .max_by_key(|(fit, _)| *fit)
        .map_or(&Value::Null, |(_, item)| item)
}

/// How well a `fieldsV1` list key names `item`. The item may lack a key field that the server
/// defaults, as a port lacks `protocol`; a key whose fields the item sets itself fits better.
fn fit(key: &str, item: &Value) -> Option<(usize, bool)> {
    if let Some(value) = key.strip_prefix("v:") {
        let value: Value = serde_json::from_str(value).ok()?;
        return same(&value, item).then_some((0, true));
    }
    let key: Map<String, Value> = serde_json::from_str(key.strip_prefix("k:")?).ok()?;
    let mut given = 0;
    for (field, value) in &key {
        if let Some(own) = item.get(field) {
            same(own, value).then_some(())?;
            given += 1;
        }
    }
    Some((
        given,
        key.get("protocol").is_none_or(|protocol| protocol == "TCP"),
    ))
}

/// The path, innermost step first, of a field of `body` that `owned` lacks.
pub(super) fn first_lost<'a>(
    body: &'a Value,
    owned: &Value,
    live: &Value,
) -> Option<Vec<Step<'a>>> {
    // These identify the object, and nobody owns them.
    let identity = |name: &str| matches!(name, "apiVersion" | "kind" | "name" | "namespace");
    let within = |name: &'a str| {
        let fields = body[name].as_object().into_iter().flatten();
        let mut fields = fields.filter(|(field, _)| !identity(field));
        let owned = Step::Field(name).enter(owned).unwrap_or(&Value::Null);
        let mut path = fields.find_map(|(field, wanted)| {
            lost_behind(Step::Field(field), wanted, owned, &live[name][field])
        })?;
        path.push(Step::Field(name));
        Some(path)
    };
    let mut fields = body.as_object()?.iter();
    fields.find_map(|(name, wanted)| match name.as_str() {
        "apiVersion" | "kind" => None,
        "metadata" => within(name),
        _ => lost_behind(Step::Field(name), wanted, owned, &live[name]),
    })
}

fn lost_behind<'a>(
    step: Step<'a>,
    wanted: &'a Value,
    parent: &Value,
    live: &Value,
) -> Option<Vec<Step<'a>>> {
    let owned = step.enter(parent).unwrap_or(&Value::Null);
    let owned_whole = owned.as_object().is_some_and(Map::is_empty);
    let mut path = match wanted {
        // Either an atomic map, or a map whose entries were all taken: only the values can tell.
        Value::Object(_) if owned_whole => {
            (!live.is_null() && !within(wanted, live)).then(Vec::new)
        }
        _ if owned_whole => None,
        // The server records an empty map as ours, and an empty list if that is atomic.
        Value::Object(fields) if fields.is_empty() => owned.is_null().then(Vec::new),
        Value::Array(items) if items.is_empty() => live.get(0).map(|_| Vec::new()),
        Value::Object(fields) => fields
            .iter()
            .find_map(|(name, wanted)| lost_behind(Step::Field(name), wanted, owned, &live[name])),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            lost_behind(Step::Item(index, item), item, owned, &Value::Null)
        }),
        _ => owned.is_null().then(Vec::new),
    }?;
    path.push(step);
    Some(path)
}

/// Whether `whole` has all that `part` has. It may have more fields, such as defaults.
pub(super) fn within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, field)| within(field, &whole[name])),
        _ => same(part, whole),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn assert_lost(spec: Value, owned: Value, live: Value, expected: Option<&str>) {
        let body = json!({"spec": spec});
        let owned = json!({"f:spec": owned});
        let path = first_lost(&body, &owned, &json!({"spec": live}));
        let path = path.map(|path| path.iter().rev().map(Step::label).collect::<String>());
        assert_eq!(path.as_deref(), expected, "{body} with {owned}");
    }

    #[test]
    fn ownership_and_not_the_value_says_whether_a_field_is_lost() {
        for (spec, owned, live, expected) in [
            (
                json!({"cpu": "0.5"}),
                json!({"f:cpu": {}}),
                json!({"cpu": "500m"}),
                None,
            ),
            (
                json!({"a": 1}),
                json!({"f:a": {}}),
                json!({"a": 1, "added": 2}),
                None,
            ),
            (
                json!({"a": 1, "b": 2}),
                json!({"f:a": {}}),
                json!({"a": 1, "b": 2}),
                Some(".spec.b"),
            ),
            (
                json!({"a": 1, "b": {"c": 2}}),
                json!({"f:a": {}}),
                json!({"a": 1}),
                Some(".spec.b.c"),
            ),
        ] {
            assert_lost(spec, owned, live, expected);
        }
    }

    #[test]
    fn a_map_that_is_owned_whole_is_judged_by_its_values() {
        for (live, expected) in [
            (json!({"a": 1}), None),
            (json!({"a": 1.0, "defaulted": 2}), None),
            (json!({"a": 2}), Some(".spec.map")),
            (json!({}), Some(".spec.map")),
        ] {
            assert_lost(
                json!({"map": {"a": 1}}),
                json!({"f:map": {}}),
                json!({"map": live}),
                expected,
            );
        }
    }

    #[test]
    fn what_was_applied_as_empty_must_stay_so() {
        for (wanted, owned, live, expected) in [
            (json!({}), json!({"f:a": {}}), json!({}), None),
            (
                json!({}),
                json!({"f:b": {}}),
                json!({"x": 1}),
                Some(".spec.a"),
            ),
            (json!([]), json!({"f:b": {}}), json!(null), None),
            (json!([]), json!({"f:b": {}}), json!([1]), Some(".spec.a")),
        ] {
            assert_lost(json!({"a": wanted}), owned, json!({"a": live}), expected);
        }
    }

    #[test]
    fn a_list_item_is_found_by_its_key_though_the_server_completes_that() {
        let key = |port: u16, protocol: &str| {
            format!("k:{}", json!({"port": port, "protocol": protocol}))
        };
        let whole = json!({"f:port": {}, "f:name": {}});
        let nameless = json!({"f:port": {}});
        let port = json!([{"port": 53, "name": "dns"}]);
        for (list, owned, expected) in [
            (&port, json!({}), None),
            (&port, json!({key(53, "TCP"): whole}), None),
            (
                &port,
                json!({key(53, "TCP"): whole, key(53, "UDP"): nameless}),
                None,
            ),
            (
                &port,
                json!({key(53, "TCP"): nameless, key(53, "UDP"): whole}),
                Some(".spec.list[0].name"),
            ),
            (
                &json!([{"port": 53}]),
                json!({key(54, "TCP"): whole}),
                Some(".spec.list[0].port"),
            ),
            (&json!(["a", 1.0]), json!({"v:\"a\"": {}, "v:1": {}}), None),
            (
                &json!(["a", "b"]),
                json!({"v:\"a\"": {}}),
                Some(".spec.list[1]"),
            ),
        ] {
            assert_lost(
                json!({"list": list}),
                json!({"f:list": owned}),
                json!({}),
                expected,
            );
        }
    }

    #[test]
    fn nobody_owns_an_objects_identity_but_its_labels_are_owned() {
        let metadata = json!({"name": "a", "namespace": "b", "labels": {"c": "d"}});
        let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
        for (label, is_lost) in [("f:c", false), ("f:other", true)] {
            let owned = json!({"f:metadata": {"f:labels": {label: {}}}});
            assert_eq!(first_lost(&body, &owned, &body).is_some(), is_lost);
        }
    }
}
