//! `recovers`: killed after any write, the operator still reaches the state of an undisturbed run.

use std::time::{Duration, Instant};

use super::deletes;
use crate::{
    cluster::{
        Outcome,
        verify::{
            audit::AuditedRequest,
            comparison::{Difference, Variation},
            harness::Harness,
            notes::Note,
        },
    },
    diagnostic::{Result, counted},
};

/// An operator that writes without end would otherwise be tested without end.
const MOST_KILLS: usize = 40;

/// What came of one run with a crash in it.
enum Crash {
    /// The operator converged with fewer writes than that.
    NotReached,
    Survived,
    Failed(Vec<String>),
}

pub fn check(harness: &mut Harness) -> Result<Outcome> {
    harness.operator.use_proxy(&harness.bed, true)?;
    harness.restart()?;
    let outcome = kill_after_each_write(harness)?;
    if harness.operator.exit().is_none() {
        harness.operator.use_proxy(&harness.bed, false)?;
        harness.restart()?;
    }
    Ok(outcome)
}

fn kill_after_each_write(harness: &mut Harness) -> Result<Outcome> {
    let mut variation = Variation::default();
    let mut failures = run_undisturbed(harness, &mut variation)?;
    let mut kills = 0;
    while failures.is_empty() && kills < MOST_KILLS {
        let write = kills + 1;
        let mut crash = run_with_a_crash(harness, write, &variation)?;
        // The time of a schedule may have come since the undisturbed run, so both runs are made again.
        if let Crash::Failed(first) = &crash
            && harness.operator.is_running()
            && run_undisturbed(harness, &mut variation)?.is_empty()
        {
            let line = format!("`recovers`: {}", first.join(" "));
            crash = run_with_a_crash(harness, write, &variation)?;
            if !matches!(crash, Crash::Failed(_)) {
                harness.notes.add(Note::Unconfirmed, line);
            }
        }
        match crash {
            Crash::NotReached => break,
            Crash::Survived => kills += 1,
            Crash::Failed(found) => failures = found,
        }
    }
    let seen = (kills > 0).then(|| {
        format!(
            "it was killed after each of its first {}",
            counted(kills, "write")
        )
    });
    Ok(Outcome::of(
        failures,
        Vec::from_iter(seen),
        "the operator makes no write for the samples",
    ))
}

/// Makes the state that the runs with a crash are compared with, and learns how it differs from the last one.
fn run_undisturbed(harness: &mut Harness, variation: &mut Variation) -> Result<Vec<String>> {
    let earlier = harness.converged.clone();
    let mut failures = deletes::start_afresh(harness)?;
    variation.learn(&earlier, &harness.converged);
    if failures.is_empty() {
        failures = deletes::remove_samples(harness)?.failures;
    }
    Ok(failures)
}

fn run_with_a_crash(harness: &mut Harness, write: usize, variation: &Variation) -> Result<Crash> {
    let mark = harness.bed.audit.mark()?;
    harness.operator.restart(&harness.bed, Some(write))?;
    // The operator may be killed while its webhooks are needed.
    let is_applied = harness.apply_samples(Duration::ZERO)?.is_empty();
    let differences = |harness: &mut Harness| {
        let objects = harness.objects()?;
        Ok(variation.beyond(&harness.converged, &objects))
    };
    let started = Instant::now();
    harness.until_none(|harness| {
        let is_done = harness.operator.was_killed()
            || started.elapsed() > harness.quiet() && differences(harness)?.is_empty();
        Ok(Vec::from_iter((!is_done).then_some(())))
    })?;
    if let Some(exit) = harness.operator.exit() {
        return Ok(Crash::Failed(vec![exit]));
    } else if !harness.operator.was_killed() {
        harness.restart()?;
        deletes::remove_samples(harness)?;
        return Ok(Crash::NotReached);
    }
    let requests = harness.bed.audit.requests_since(mark)?.into_iter();
    let last = requests
        .filter(AuditedRequest::asks_to_write)
        .take(write)
        .last();
    let last = last.map(|request| request.to_string()).unwrap_or_default();

    harness.restart()?;
    let mut failures = if is_applied {
        Vec::new()
    } else {
        harness.apply_samples(harness.timeout)?
    };
    // A counter or a message may rightly tell of the crash, and only our runtime is known to have none.
    let may_differ = |harness: &Harness, difference: &Difference| {
        !harness.knows_intent() && difference.is_another_status()
    };
    failures.extend(harness.until_none(|harness| {
        let found = differences(harness)?;
        let wrong = found
            .iter()
            .filter(|difference| !may_differ(harness, difference));
        let wrong = Vec::from_iter(wrong.map(Difference::to_string));
        Ok([harness.unready()?, wrong].concat())
    })?);
    if failures.is_empty() {
        let varying = harness.until_none_for(harness.quiet(), differences)?;
        harness.notes.add_all(Note::Varies, varying);
    }
    failures.extend(deletes::remove_samples(harness)?.failures);
    if failures.is_empty() {
        return Ok(Crash::Survived);
    }
    failures.insert(0, format!("after being killed at write {write} ({last}):"));
    Ok(Crash::Failed(failures))
}
