//! Reads the `fieldsV1` sets in which the server records who owns each field.

use serde_json::{Map, Value};

use crate::json::same;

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
                matches.max_by_key(|(fit, _)| *fit).map(|(_, it)| it)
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
    Some((given, key.get("protocol").is_none_or(|it| it == "TCP")))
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

fn within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, it)| within(it, &whole[name])),
        _ => same(part, whole),
    }
}
