//! Tells whether a child needs applying, without comparing values.
//!
//! Values mislead: the server adds defaults and respells `0.5` as `500m`, and other controllers add
//! list entries. But the server also records who owns each field, and whoever changes or removes a
//! field takes it from us. So a child is in order when its annotation holds the hash of what we
//! want, and we still own every field of that.

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::core::Status;
use serde_json::{Map, Value, json};

use super::Session;
use crate::{
    Error, Result,
    kind::Kind,
    names::hex_digest,
    object::{APPLIED_HASH, Key, MANAGED_BY, Object},
};

/// What to apply for `desired`: without what the server sets, and with our marks.
pub(super) fn body_for(session: &Session, kind: &Kind, key: &Key, desired: Value) -> Result<Value> {
    let Value::Object(mut body) = desired else {
        return Err(Error::terminal("a child must serialize as an object"));
    };
    let (owner, owner_kind) = (&session.owner, &session.worker.spec.kind);
    let mut given = body.remove("metadata").unwrap_or_default();
    let mut take = |field: &str| given.get_mut(field).map(Value::take).unwrap_or_default();
    let mut metadata = json!({
        "name": *key.name,
        "namespace": kind.namespaced.then_some(&*key.namespace),
        "labels": take("labels"),
        "annotations": take("annotations"),
        "finalizers": take("finalizers"),
        "ownerReferences": [{
            "apiVersion": owner_kind.resource.api_version,
            "kind": owner_kind.name(),
            "name": *owner.key.name,
            "uid": *owner.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        }],
    });
    for label in &session.context().selector_labels {
        metadata["labels"][label] = session.owner_value["metadata"]["labels"][label].clone();
    }
    metadata["labels"][MANAGED_BY] = session.context().api.operator.into();
    metadata["annotations"][APPLIED_HASH] = Value::Null;

    body.remove("status");
    body.insert("metadata".to_owned(), metadata);
    let mut body = Value::Object(body);
    if kind.is("", "Secret") {
        fold_string_data(&mut body);
    }
    drop_nulls(&mut body);
    body.sort_all_objects();
    let hash = hex_digest(body.to_string().as_bytes(), 12);
    body["metadata"]["annotations"][APPLIED_HASH] = hash.into();
    Ok(body)
}

/// The server moves `stringData` into `data`, where we would own nothing and see no drift.
fn fold_string_data(secret: &mut Value) {
    if let Value::Object(entries) = secret["stringData"].take() {
        for (key, text) in entries {
            secret["data"][key] = text.as_str().map(|it| BASE64_STANDARD.encode(it)).into();
        }
    }
}

/// serde writes `None` as null, which the server reads as "remove" and never stores.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub(super) fn still_owned(body: &Value, live: &Object) -> bool {
    let fields = live.owned_fields.as_deref();
    let fields = fields.and_then(|fields| serde_json::from_str(fields).ok());
    fields.is_some_and(|fields| first_lost(body, &fields, &live.value()).is_none())
}

/// Says who keeps changing what, from an object that still has its `managedFields`.
pub(super) fn name_rival(body: &Value, live: &Value, operator: &str) -> String {
    let entries = live["metadata"]["managedFields"].as_array();
    let (ours, others): (Vec<&Value>, Vec<&Value>) = (entries.into_iter().flatten())
        .filter(|entry| entry["subresource"] != "status")
        .partition(|entry| entry["manager"] == operator && entry["operation"] == "Apply");
    let owned = ours.first().map_or(&Value::Null, |it| &it["fieldsV1"]);
    let lost = first_lost(body, owned, live).unwrap_or_default();
    let holds_it = |entry: &Value| {
        let mut steps = lost.iter().rev();
        let held = steps.try_fold(&entry["fieldsV1"], |fields, step| step.enter(fields));
        held.is_some()
    };
    // A removed field has no owner, which leaves the latest writer as the best guess.
    let rival = others.into_iter();
    let rival = rival.max_by_key(|entry| (holds_it(entry), entry["time"].as_str()));
    let rival = rival.and_then(|entry| entry["manager"].as_str());
    let path: String = lost.iter().rev().map(Step::label).collect();
    format!(
        "field manager {:?} keeps changing {}, so repairs are slowing down; \
         leave that field to one of the two",
        rival.unwrap_or("unknown"),
        if path.is_empty() { "it" } else { &path }
    )
}

/// Somebody who edits the key of a list entry, such as a port's number, makes the entry theirs. An
/// apply then adds ours beside it, which the server may refuse as a duplicate. This is a merge
/// patch that puts our version in place of each list that it objected to.
pub(super) fn evicting_patch(refusal: &Status, body: &Value, mut live: Value) -> Option<Value> {
    let details = refusal.details.as_ref().filter(|_| refusal.is_invalid())?;
    let mut patch = Map::new();
    for cause in &details.causes {
        let Some((list, _)) = cause.field.rsplit_once('[') else {
            continue;
        };
        let mut steps = list.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let lists = steps.try_fold((body, &mut live), |(ours, theirs), step| {
            let Ok(index) = step.parse::<usize>() else {
                return Some((ours.get(step)?, theirs.get_mut(step)?));
            };
            let theirs = theirs.get_mut(index)?;
            let mut ours = ours.as_array()?.iter();
            Some((ours.find(|it| it["name"] == theirs["name"])?, theirs))
        });
        if let Some((ours @ Value::Array(_), theirs)) = lists {
            *theirs = ours.clone();
            let top = list.split(['.', '[']).next()?;
            patch.insert(top.to_owned(), live[top].clone());
        }
    }
    (!patch.is_empty()).then(|| patch.into())
}

enum Step<'a> {
    Field(&'a str),
    Item(usize, &'a Value),
}

impl Step<'_> {
    /// The part of a `fieldsV1` set that lies behind this step.
    fn enter<'f>(&self, fields: &'f Value) -> Option<&'f Value> {
        match self {
            Self::Field(name) => fields.get(format!("f:{name}")),
            Self::Item(_, item) => {
                let entries = fields.as_object()?.iter();
                let matches = entries.filter_map(|(key, fields)| Some((fit(key, item)?, fields)));
                matches.max_by_key(|(fit, _)| *fit).map(|(_, it)| it)
            }
        }
    }

    fn label(&self) -> String {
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
fn first_lost<'a>(body: &'a Value, owned: &Value, live: &Value) -> Option<Vec<Step<'a>>> {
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

/// Equality as the server sees it: it writes `1.0` as `1`.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            let in_b = |(name, a): (&String, &Value)| b.get(name).is_some_and(|b| same(a, b));
            a.len() == b.len() && a.iter().all(in_b)
        }
        _ => a == b,
    }
}
