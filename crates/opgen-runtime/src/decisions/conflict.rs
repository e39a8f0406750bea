//! What to say and do when another field manager writes to a child.

use kube::core::Status;
use opgen_common::json::{list, same, text};
use serde_json::{Map, Value};

use super::{
    field_path::{FieldPath, listed},
    managed_fields::{Step, first_lost, owned_fields},
};
use crate::model::object::Object;

/// Says who keeps changing what, from an object that still has its `managedFields`.
pub(crate) fn describe_conflict(body: &Value, live: &Value, operator: &str) -> String {
    let entries = live["metadata"]["managedFields"].as_array();
    let (ours, others): (Vec<&Value>, Vec<&Value>) = entries
        .into_iter()
        .flatten()
        .filter(|entry| entry["subresource"] != "status")
        .partition(|entry| entry["manager"] == operator && entry["operation"] == "Apply");
    let owned = ours
        .first()
        .map_or(&Value::Null, |entry| &entry["fieldsV1"]);
    let lost = first_lost(body, owned, live).unwrap_or_default();
    let holds_it = |entry: &Value| {
        let mut steps = lost.iter().rev();
        let held = steps.try_fold(&entry["fieldsV1"], |fields, step| step.enter(fields));
        held.is_some()
    };
    // A removed field has no owner, which leaves the latest writer as the best guess.
    let manager = others.into_iter();
    let manager = manager.max_by_key(|entry| (holds_it(entry), entry["time"].as_str()));
    let manager = manager.and_then(|entry| entry["manager"].as_str());
    let path: String = lost.iter().rev().map(Step::label).collect();
    format!(
        "field manager {:?} keeps changing {}, so repairs are slowing down; \
         leave that field to one of the two",
        manager.unwrap_or("unknown"),
        if path.is_empty() { "it" } else { &path }
    )
}

/// Whether `body` sets a field that `live` has and we do not own, so that an apply may undo what
/// another manager wrote. Only a read of the whole object can tell whose it is.
pub(crate) fn may_reset_fields(body: &Value, live: &Object) -> bool {
    // A former writer's fields are meant to go.
    if live.owned_fields.is_none() || live.has_former_writer {
        return false;
    }
    let stored = live.value();
    first_lost(&overlap(body, &stored), &owned_fields(live), &stored).is_some()
}

/// `wanted` without the fields and the named list entries that are new.
fn overlap(wanted: &Value, stored: &Value) -> Value {
    match wanted {
        Value::Object(fields) => {
            let present = fields.iter().filter(|(name, _)| !stored[name].is_null());
            Value::from_iter(present.map(|(name, field)| (name, overlap(field, &stored[name]))))
        }
        Value::Array(entries) => {
            let present = entries.iter().filter_map(|entry| {
                if entry["name"].is_null() {
                    return Some(entry.clone());
                }
                let mut stored = list(stored).iter();
                let namesake = stored.find(|other| other["name"] == entry["name"])?;
                Some(overlap(entry, namesake))
            });
            Value::Array(present.collect())
        }
        _ => wanted.clone(),
    }
}

/// Says whose fields an apply has changed or removed. `before` still has its `managedFields`.
pub(crate) fn describe_reset(before: &Value, after: &Value, operator: &str) -> Option<String> {
    let is_reset = |path: &&FieldPath| {
        let was_changed = |old| path.value_in(after).is_none_or(|new| !same(old, new));
        path.value_in(before).is_some_and(was_changed)
    };
    let mut resets = Vec::new();
    for entry in list(&before["metadata"]["managedFields"]) {
        if entry["manager"] == operator || entry["subresource"] == "status" {
            continue;
        }
        let theirs = FieldPath::all_in(&entry["fieldsV1"]);
        let reset = Vec::from_iter(theirs.iter().filter(is_reset).map(FieldPath::label));
        if !reset.is_empty() {
            let fields = listed(&reset);
            let manager = text(&entry["manager"]);
            resets.push(format!(
                "reset {fields}, which field manager {manager:?} had set"
            ));
        }
    }
    (!resets.is_empty()).then(|| resets.join("; "))
}

/// Somebody who edits the key of a list entry, such as a port's number, makes the entry theirs. An
/// apply then adds ours beside it, which the server may refuse as a duplicate. This is a merge
/// patch that puts our version in place of each list that it objected to.
pub(crate) fn list_reset_patch(refusal: &Status, body: &Value, mut live: Value) -> Option<Value> {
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
            Some((ours.find(|own| own["name"] == theirs["name"])?, theirs))
        });
        if let Some((ours @ Value::Array(_), theirs)) = lists {
            *theirs = ours.clone();
            let top = list.split(['.', '[']).next()?;
            patch.insert(top.to_owned(), live[top].clone());
        }
    }
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_manager_that_holds_the_field_is_named_or_else_the_latest() {
        let entry = |manager: &str, time: &str, field: &str| {
            let fields = json!({"f:spec": {format!("f:{field}"): {}}});
            json!({"manager": manager, "operation": "Apply", "time": time, "fieldsV1": fields})
        };
        let mut status_writer = entry("kubelet", "9", "replicas");
        status_writer["subresource"] = "status".into();
        for (others, expected) in [
            (
                vec![entry("hpa", "1", "replicas"), entry("mesh", "2", "x")],
                "hpa",
            ),
            (
                vec![entry("early", "1", "x"), entry("late", "2", "x")],
                "late",
            ),
            (vec![status_writer], "unknown"),
        ] {
            let entries = [others, vec![entry("shop", "8", "paused")]].concat();
            let live = json!({"metadata": {"managedFields": entries}});
            let body = json!({"spec": {"paused": true, "replicas": 1}});
            let message = describe_conflict(&body, &live, "shop");
            let start = format!("field manager {expected:?} keeps changing .spec.replicas,");
            assert!(message.starts_with(&start), "{message}");
        }
    }

    #[test]
    fn only_the_list_that_the_server_objects_to_is_reset() {
        let app = |port: u16| json!({"name": "app", "ports": [{"port": port}]});
        let sidecar = json!({"name": "sidecar", "ports": [{"port": 1}]});
        let body = json!({"spec": {"containers": [app(80)]}});
        let live = json!({"spec": {"containers": [sidecar, app(81)], "theirs": 1}, "status": {}});
        let reset = json!({"spec": {"containers": [sidecar, app(80)], "theirs": 1}});
        for (code, field, expected) in [
            (422, "spec.containers[1].ports[1].name", Some(reset)),
            (422, "spec.containers[0].ports[0].name", None),
            (422, "spec.containers[7].ports[0].name", None),
            (422, "spec.selector", None),
            (409, "spec.containers[1].ports[1].name", None),
        ] {
            let refusal = json!({"code": code, "details": {"causes": [{"field": field}]}});
            let refusal = serde_json::from_value(refusal).unwrap();
            assert_eq!(
                list_reset_patch(&refusal, &body, live.clone()),
                expected,
                "{field}"
            );
        }
    }
}
