//! What to say and do when another field manager writes to a child.

use kube::core::Status;
use serde_json::{Map, Value};

use super::managed_fields::{Step, first_lost};

/// Says who keeps changing what, from an object that still has its `managedFields`.
pub(crate) fn describe_conflict(body: &Value, live: &Value, operator: &str) -> String {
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
