//! Kubernetes' strategic merge patch, which is what `kubectl patch` sends, for a pod template.
//!
//! It differs in one thing: a new item of a list goes after the others, where kubectl puts it first. So the
//! author's container stays the default one, and a user's variable can refer to the author's.

use opgen_common::json;
use serde_json::{Map, Value};

const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder/";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";

/// The field that identifies the items of a list. A list that has none is replaced whole.
fn merge_key(list: &str) -> Option<&'static str> {
    Some(match list {
        "claims"
        | "containers"
        | "env"
        | "ephemeralContainers"
        | "evictionResponders"
        | "imagePullSecrets"
        | "initContainers"
        | "resourceClaims"
        | "schedulingGates"
        | "volumes" => "name",
        "hostAliases" => "ip",
        "ownerReferences" => "uid",
        "ports" => "containerPort",
        "topologySpreadConstraints" => "topologyKey",
        "volumeDevices" => "devicePath",
        "volumeMounts" => "mountPath",
        _ => return None,
    })
}

/// `original` with `patch` applied. The error says what is wrong with the patch.
pub(super) fn patched(original: Value, patch: &Map<String, Value>) -> Result<Value, String> {
    let mut fields = match original {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    match directive(patch.get(PATCH))? {
        Some(Directive::Delete) => return Ok(Map::new().into()),
        Some(Directive::Replace) => fields.clear(),
        None => {}
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        retain_keys(&mut fields, retained, patch)?;
    }
    for (name, change) in patch.iter().filter(|(name, _)| !is_directive(name)) {
        let current = fields.remove(name).unwrap_or_default();
        let merged = match change {
            Value::Null => continue,
            Value::Object(_) if current.is_null() && change[PATCH] == "delete" => continue,
            Value::Object(change) if is_whole_node_selector(name, change) => change.clone().into(),
            Value::Object(change) => patched(current, change)?,
            Value::Array(changes) => patched_list(name, current, changes)?.into(),
            scalar => scalar.clone(),
        };
        fields.insert(name.clone(), merged);
    }
    for (name, argument) in patch {
        if let Some(list) = name.strip_prefix(DELETE_FROM)
            && let Some(Value::Array(entries)) = fields.get_mut(list)
        {
            entries.retain(|entry| !json::list(argument).contains(entry));
        }
        if let Some(list) = name.strip_prefix(SET_ORDER)
            && let Some(Value::Array(entries)) = fields.get_mut(list)
        {
            set_order(entries, merge_key(list), json::list(argument));
        }
    }
    Ok(fields.into())
}

/// kubectl would merge it. But it has always replaced the author's here, and merging a stored one would move
/// pods, or leave them with no node. One with a null or a directive is meant as a patch.
fn is_whole_node_selector(name: &str, change: &Map<String, Value>) -> bool {
    name == "nodeSelector"
        && change
            .iter()
            .all(|(key, value)| !is_directive(key) && !value.is_null())
}

enum Directive {
    Delete,
    Replace,
}

fn directive(value: Option<&Value>) -> Result<Option<Directive>, String> {
    match value {
        None => Ok(None),
        Some(word) if word == "delete" => Ok(Some(Directive::Delete)),
        Some(word) if word == "replace" => Ok(Some(Directive::Replace)),
        Some(other) => Err(format!("{PATCH} is {other}; write delete or replace")),
    }
}

fn is_directive(name: &str) -> bool {
    name == PATCH
        || name == RETAIN_KEYS
        || name.starts_with(SET_ORDER)
        || name.starts_with(DELETE_FROM)
}

fn retain_keys(
    fields: &mut Map<String, Value>,
    retained: &Value,
    patch: &Map<String, Value>,
) -> Result<(), String> {
    let retained = retained.as_array();
    let retained = retained.ok_or_else(|| format!("{RETAIN_KEYS} must be a list"))?;
    let is_retained = |name: &str| retained.iter().any(|kept| kept == name);
    for (name, value) in patch {
        if !value.is_null() && !is_directive(name) && !is_retained(name) {
            return Err(format!("{name} is set, so add it to {RETAIN_KEYS}"));
        }
    }
    fields.retain(|name, _| is_retained(name));
    Ok(())
}

fn patched_list(name: &str, current: Value, changes: &[Value]) -> Result<Vec<Value>, String> {
    let key = merge_key(name);
    let mut entries = match current {
        Value::Array(entries) if key.is_some() || name == "finalizers" => Some(entries),
        _ => None,
    };
    let mut additions = Vec::new();
    for change in changes {
        match directive(change.get(PATCH))? {
            Some(Directive::Replace) => entries = None,
            Some(Directive::Delete) => {
                let key = key.ok_or_else(|| format!("{name} can only be replaced whole"))?;
                let doomed = identity(name, key, change)?;
                if let Some(entries) = &mut entries {
                    entries.retain(|entry| entry[key] != *doomed);
                }
            }
            None => additions.push(change),
        }
    }
    let Some(mut entries) = entries else {
        let additions = additions.into_iter();
        return additions
            .map(|change| patched_item(Value::Null, change))
            .collect();
    };
    for change in additions {
        let position = match key {
            Some(key) => {
                let wanted = identity(name, key, change)?;
                entries.iter().position(|entry| entry[key] == *wanted)
            }
            None => entries.iter().position(|entry| entry == change),
        };
        match position {
            Some(index) => entries[index] = patched_item(entries[index].take(), change)?,
            None => entries.push(patched_item(Value::Null, change)?),
        }
    }
    Ok(entries)
}

fn patched_item(current: Value, change: &Value) -> Result<Value, String> {
    match change {
        Value::Object(change) => patched(current, change),
        other => Ok(other.clone()),
    }
}

fn identity<'a>(list: &str, key: &str, item: &'a Value) -> Result<&'a Value, String> {
    let identity = item.get(key).filter(|value| !value.is_null());
    identity.ok_or_else(|| format!("an item of {list} has no {key}"))
}

/// The entries that `order` does not name keep their places.
fn set_order(entries: &mut [Value], key: Option<&str>, order: &[Value]) {
    let rank = |entry: &Value| {
        order.iter().position(|named| match key {
            Some(key) => named[key] == entry[key],
            None => named == entry,
        })
    };
    let places =
        Vec::from_iter((0..entries.len()).filter(|index| rank(&entries[*index]).is_some()));
    let mut named = Vec::from_iter(places.iter().map(|index| entries[*index].take()));
    named.sort_by_key(rank);
    for (index, entry) in places.into_iter().zip(named) {
        entries[index] = entry;
    }
}
