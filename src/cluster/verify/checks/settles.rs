//! `settles`: a restart, which reconciles every object again, changes nothing.

use std::collections::BTreeMap;

use serde_json::Value;

use super::deletes;
use crate::{
    cluster::{
        self, Outcome,
        verify::{
            audit::AuditedRequest,
            comparison::{self, StatusTimes},
            harness::Harness,
            inventory::{self, Object},
            notes::Note,
        },
    },
    diagnostic::{Result, counted},
};

/// One restart has no reason to write one object this often, unless each write sets off the next.
const ENDLESS: usize = 20;

pub fn check(harness: &mut Harness) -> Result<Outcome> {
    let mut failures = changes_at_a_restart(harness)?;
    // The time of a schedule may have come just then, so a change counts only if a second run shows one too.
    if !failures.is_empty()
        && harness.operator.is_running()
        && deletes::start_afresh(harness)?.is_empty()
    {
        let first = std::mem::replace(&mut failures, changes_at_a_restart(harness)?);
        if failures.is_empty() {
            harness.notes.add(
                Note::Unconfirmed,
                format!("`settles`: {}", first.join("; ")),
            );
        }
    }
    let count = harness.converged.len();
    let seen =
        (count > 0).then(|| format!("a restart has left {} unchanged", counted(count, "object")));
    Ok(Outcome::of(
        failures,
        Vec::from_iter(seen),
        "there is no object",
    ))
}

fn changes_at_a_restart(harness: &mut Harness) -> Result<Vec<String>> {
    let mark = harness.bed.audit.mark()?;
    let revision = cluster::revision(&harness.inventory.api.get("/api/v1/namespaces")?);
    harness.restart()?;
    let rest = harness.await_rest()?;
    let mut failures = Vec::from_iter(
        rest.changing
            .iter()
            .map(|title| format!("{title} keeps changing")),
    );
    let times = if harness.knows_intent() {
        StatusTimes::Compared
    } else {
        StatusTimes::Ignored
    };
    let objects = harness.objects()?;
    let mut differences = comparison::differences(&harness.converged, &objects, times);
    // A status may count the reconciles, or tell their time as a number.
    if !harness.knows_intent() {
        let noted = differences.extract_if(.., |difference| difference.is_another_status());
        harness.notes.add_all(Note::Varies, noted);
    }
    failures.extend(differences.iter().map(ToString::to_string));

    let mut writes = BTreeMap::<String, Vec<AuditedRequest>>::new();
    for write in harness.bed.audit.requests_since(mark)? {
        if write.is_write() {
            writes
                .entry(format!("{write} {}", write.namespace))
                .or_default()
                .push(write);
        }
    }
    for repeated in writes.values() {
        let Some(write) = repeated.last() else {
            continue;
        };
        // Programs keep things of their own, such as a lock or a certificate. A new object is a difference.
        if !harness.knows_intent()
            && !harness
                .converged
                .values()
                .any(|object| is_about(write, object))
        {
            harness.notes.add(
                Note::Needless,
                format!("{write} is about no sample and no child"),
            );
            continue;
        }
        let Some(path) = write.updated_object() else {
            failures.extend(
                (!removes_finished_job(harness, write)).then(|| format!("it sent {write}")),
            );
            continue;
        };
        let stored = harness.inventory.api.get(path)?;
        if cluster::revision(&stored) <= revision {
            harness
                .notes
                .add(Note::Needless, format!("{write} changes nothing"));
        } else if repeated.len() >= ENDLESS {
            failures.push(format!("it sent {write} {} times", repeated.len()));
        } else if !harness.knows_intent() && is_only_bookkeeping(harness, &stored) {
            harness.notes.add(
                Note::Needless,
                format!("{write} changes only a time or the operator's own notes"),
            );
        } else {
            failures.push(format!("it sent {write}"));
        }
    }
    failures.dedup();
    harness.with_ready_messages(failures)
}

/// Whether a write has changed nothing that its object does. Many operators note the time of each reconcile
/// on its object, and that may well be meant. The fields of an owner are compared apart from this.
fn is_only_bookkeeping(harness: &Harness, stored: &Value) -> bool {
    let Some(before) = harness.converged.get(&cluster::title(stored)) else {
        return false;
    };
    let substance = |object: &Value| {
        let mut object = object.clone();
        let records = serde_json::json!({"metadata": {"managedFields": null, "resourceVersion": null}, "status": null});
        json_patch::merge(&mut object, &records);
        comparison::strip_times(&mut object["metadata"]);
        object
    };
    harness.inventory.is_reconciled(&before.resource)
        || substance(&before.value) == substance(stored)
}

fn removes_finished_job(harness: &Harness, write: &AuditedRequest) -> bool {
    let is_it = |object: &Object| {
        cluster::name(&object.value) == write.name && inventory::is_finished_job(&object.value)
    };
    (&*write.verb, &*write.resource) == ("delete", "jobs") && harness.converged.values().any(is_it)
}

/// The log has no name for an object whose name the server generates, so that may be any of its kind.
fn is_about(write: &AuditedRequest, object: &Object) -> bool {
    write.is_on(&object.resource) && ["", cluster::name(&object.value)].contains(&&*write.name)
}
