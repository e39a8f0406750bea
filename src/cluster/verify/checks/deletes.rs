//! `deletes`: deleting the samples leaves nothing behind.

use opgen_common::irreplaceable::Loss;
use serde_json::Value;

use crate::{
    cluster::{
        self, Outcome, Resource, condition,
        verify::{
            harness::Harness,
            inventory::{self, Object},
            notes::Note,
        },
    },
    diagnostic::{Result, counted},
    formats::json::text,
};

pub fn check(harness: &mut Harness) -> Result<Outcome> {
    let Removal { failures, kept } = remove_samples(harness)?;
    let mut seen = Vec::new();
    for (title, object) in harness
        .converged
        .iter()
        .filter(|(_, object)| object.is_sample)
    {
        let mut made = inventory::descendants(object, &harness.converged);
        made.retain(|child| !kept.contains(&cluster::title(&child.value)));
        if !made.is_empty() {
            seen.push(format!(
                "{title} went, and with it {}",
                counted(made.len(), "object")
            ));
        } else if harness.inventory.is_reconciled(&object.resource)
            && object.value["metadata"]["finalizers"].is_array()
        {
            seen.push(format!("{title} went, as its finalizer was taken off"));
        }
    }
    if !harness.knows_intent() {
        harness.notes.add_all(Note::Kept, kept);
    }
    Ok(Outcome::of(
        failures,
        seen,
        "no sample has a finalizer, or anything that goes with it",
    ))
}

pub struct Removal {
    pub failures: Vec<String>,
    /// The titles of what may stay, and did.
    kept: Vec<String>,
}

/// Deletes the samples, and then what may outlive them, as the next run would find its name taken.
pub fn remove_samples(harness: &mut Harness) -> Result<Removal> {
    let mut failures = harness.delete_samples()?;
    if failures.is_empty() {
        failures = harness.until_none(|harness| {
            let left = leftovers(harness)?.into_iter();
            let wrong = left.filter(|object| !may_stay(harness, object));
            Ok(wrong.map(|object| why_left(&object.value)).collect())
        })?;
    }
    let mut kept = Vec::new();
    if failures.is_empty() {
        // What may stay is not always meant to, and the operator may still be deleting it.
        if !harness.knows_intent() {
            harness.until_none_for(harness.quiet(), leftovers)?;
        }
        for object in leftovers(harness)? {
            kept.push(cluster::title(&object.value));
            harness
                .inventory
                .api
                .send("DELETE", &object.path(), &Value::Null)?;
            harness.comes_to(&object.path(), harness.timeout, |stored| {
                cluster::uid(stored) != object.uid()
            })?;
        }
    }
    Ok(Removal { failures, kept })
}

/// Takes the samples from nothing to their converged state, under a new process. Returns what went wrong.
pub fn start_afresh(harness: &mut Harness) -> Result<Vec<String>> {
    let left = if harness.has_samples {
        remove_samples(harness)?.failures
    } else {
        Vec::new()
    };
    if !left.is_empty() {
        return Ok([vec!["it has to start from nothing, but:".to_owned()], left].concat());
    }
    harness.restart()?;
    let mut failures = harness.apply_samples(harness.timeout)?;
    // An operator that tells nothing may not have begun, and then nothing is unready yet.
    harness.await_rest()?;
    failures.extend(harness.until_none(Harness::unready)?);
    harness.converged = harness.objects()?;
    if !failures.is_empty() {
        failures.insert(0, "after being deleted and applied again:".to_owned());
    }
    Ok(failures)
}

fn leftovers(harness: &mut Harness) -> Result<Vec<Object>> {
    let objects = harness.objects()?.into_iter();
    let left = objects.filter(|(title, _)| !harness.inventory.is_spared(title));
    Ok(left.map(|(_, object)| object).collect())
}

fn may_stay(harness: &Harness, object: &Object) -> bool {
    if harness.knows_intent() {
        return harness.operator.transcript.is_retained(object.uid());
    }
    let samples = harness.bed.target.samples.iter();
    let mut names = samples
        .filter(|sample| harness.resource_of(sample).is_some())
        .map(|sample| sample.name());
    !object.is_sample && names.all(|name| may_outlive(&object.resource, &object.value, name))
}

/// Whether an operator that does not say what it means may have meant `object` to outlive the owner called
/// `name`: nothing is deleting it, and it cannot be made again or is shared.
pub fn may_outlive(resource: &Resource, object: &Value, name: &str) -> bool {
    !cluster::is_deleting(object)
        && inventory::owners_of(object).next().is_none()
        && (Loss::of(&resource.group, &resource.kind, object).is_some()
            || !inventory::is_named_after(object, name))
}

pub fn why_left(object: &Value) -> String {
    let title = cluster::title(object);
    let ready = condition(object, "Ready");
    let finalizers = &object["metadata"]["finalizers"];
    if !cluster::is_deleting(object) {
        format!("{title} is left")
    } else if ready["status"] == "False" {
        format!(
            "{title} is held by {finalizers}: {}",
            text(&ready["message"])
        )
    } else {
        format!("{title} is held by {finalizers}")
    }
}
