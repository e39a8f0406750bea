//! `repairs`: each child comes back after an edit, and after a delete.

use std::time::Duration;

use opgen_common::{irreplaceable::Loss, stored};
use serde_json::Value;

use super::drift;
use crate::{
    cluster::{
        self, Outcome,
        verify::{
            audit::Mark,
            harness::Harness,
            inventory::{self, Object},
            notes::Note,
        },
    },
    diagnostic::Result,
};

/// Each failure takes a whole timeout, and more of them would tell nothing new.
const MOST_FAILED_CHILDREN: usize = 3;
/// An edit that stays is only noted where it may be meant, so it is not worth a whole timeout.
const PATIENCE_FOR_A_NOTE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Repairs {
    failures: Vec<String>,
    seen: Vec<String>,
}

pub fn check(harness: &mut Harness) -> Result<Outcome> {
    if !harness.has_samples {
        return Ok(Outcome::not_run(
            "the samples could not be deleted and applied again",
        ));
    }
    let mut repairs = Repairs::default();
    let mut failed_children = 0;
    for (title, child) in harness.converged.clone() {
        if child.is_sample {
            continue;
        }
        let stored = harness.inventory.api.get(&child.path())?;
        let child = Object {
            value: stored,
            ..child
        };
        let obstacle = (failed_children == MOST_FAILED_CHILDREN)
            .then_some("enough other children have failed");
        if let Some(why) = obstacle.or(why_not_repaired(harness, &child)) {
            harness.notes.add(Note::Untested, format!("{title}: {why}"));
            continue;
        }
        let before = repairs.failures.len();
        edit(harness, &title, &child, &mut repairs)?;
        delete(harness, &title, &child, &mut repairs)?;
        repairs
            .failures
            .extend(harness.until_none(Harness::unready)?);
        failed_children += usize::from(repairs.failures.len() > before);
    }
    let failures = harness.with_ready_messages(repairs.failures)?;
    Ok(Outcome::of(
        failures,
        repairs.seen,
        "no sample has a child that is meant to be repaired",
    ))
}

fn why_not_repaired(harness: &Harness, child: &Object) -> Option<&'static str> {
    let metadata = &child.value["metadata"];
    let mut owners = inventory::owners_of(&child.value);
    let is_ours = harness
        .bed
        .target
        .build()
        .is_none_or(|build| metadata["labels"][stored::MANAGED_BY] == *build.config.name);
    if child.value.is_null() {
        Some("it has gone by itself")
    } else if !is_ours || inventory::owners_of(&child.value).next().is_none() {
        Some("it is nobody's child, so it need not be repaired")
    } else if inventory::is_finished_job(&child.value)
        || metadata["annotations"][stored::RUN_ONCE].is_string()
    {
        Some("it is meant to run once, so it is not repaired")
    } else if owners.any(|owner| harness.operator.transcript.is_left_alone(owner)) {
        Some("its owner is paused, so it is not repaired")
    } else {
        None
    }
}

fn edit(harness: &mut Harness, title: &str, child: &Object, repairs: &mut Repairs) -> Result<()> {
    let intent = harness.operator.transcript.intent_for(child.uid());
    // A Secret is often made once on purpose.
    if child.resource.kind == "Secret" || intent.once {
        return Ok(());
    }
    let Some((pointer, original)) = drift::edit(&harness.inventory.api, child, &intent) else {
        harness.notes.add(
            Note::Untested,
            format!("{title}: no field of it could be edited"),
        );
        return Ok(());
    };
    let is_judged = harness.knows_intent();
    let patience = if is_judged {
        harness.timeout
    } else {
        harness
            .timeout
            .min(PATIENCE_FOR_A_NOTE + harness.longest_pause)
    };
    let is_restored = |object: &Value| object.pointer(&pointer) == Some(&original);
    let stayed = format!("{title}: an edit of {pointer} stayed");
    if harness.comes_to(&child.path(), patience, is_restored)? {
        repairs
            .seen
            .push(format!("{title}: an edit of {pointer} was undone"));
    } else if is_judged {
        repairs.failures.push(stayed);
    } else {
        harness.notes.add(Note::Unrepaired, stayed);
    }
    Ok(())
}

fn delete(harness: &mut Harness, title: &str, child: &Object, repairs: &mut Repairs) -> Result<()> {
    // An operator may rightly not replace data that somebody has destroyed.
    if child.loss().is_some_and(Loss::is_of_stored_data) {
        return Ok(());
    }
    let path = child.path();
    let old = harness.inventory.api.get(&path)?;
    let before = harness.objects()?;
    harness.inventory.api.send("DELETE", &path, &Value::Null)?;
    // Its successor has another name if the server generates that, so any new object of its kind will do.
    let missing = |harness: &mut Harness| {
        let is_successor = |(title, object): (&String, &Object)| {
            child.resource.is_kind_of(&object.value)
                && object.uid() != cluster::uid(&old)
                && (object.path() == path || !before.contains_key(title))
        };
        Ok(Vec::from_iter(
            (!harness.objects()?.iter().any(is_successor)).then_some(()),
        ))
    };
    if harness.until_none(missing)?.is_empty() {
        repairs
            .seen
            .push(format!("{title}: it came back after a delete"));
        return Ok(());
    }

    let mut complaint = format!("{title}: it did not come back after a delete");
    if harness.operator.is_running() {
        harness.restart()?;
        if harness.until_none_for(harness.quiet(), missing)?.is_empty() {
            complaint += " until a restart";
        }
    }
    let requests = harness.bed.audit.requests_since(Mark::default())?;
    if !requests
        .iter()
        .any(|request| request.verb == "watch" && request.is_on(&child.resource))
    {
        complaint += &format!(", and nothing watches {}", child.resource.plural);
    }
    // What was generated cannot be the same again, so an operator may refuse to make another.
    if child.loss().is_some() && !harness.knows_intent() {
        harness.notes.add(Note::Unrepaired, complaint);
    } else {
        repairs.failures.push(complaint);
    }
    Ok(())
}
