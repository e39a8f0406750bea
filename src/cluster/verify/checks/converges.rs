//! `converges`: every sample becomes ready.

use std::time::Duration;

use crate::{
    cluster::{
        self, Outcome,
        verify::{
            audit::{AuditedRequest, Mark},
            harness::Harness,
            inventory::{self, Objects},
            notes::Note,
            standing::{Standing, claim_of_readiness},
        },
    },
    diagnostic::{Result, listed},
    formats::json::text,
};

/// An operator that tells nothing may still be between two steps after this long, as many requeue after 10 s.
const FIRST_QUIET: Duration = Duration::from_secs(12);
const WARNINGS: &str = "/api/v1/events?fieldSelector=type%3DWarning";

pub struct Convergence {
    pub outcome: Outcome,
    pub reached: Reached,
}

/// How far the samples have got, which decides what the later checks can judge.
#[derive(Clone, Copy, PartialEq)]
pub enum Reached {
    /// The operator has done nothing for any of them.
    Nothing,
    /// Some are not ready.
    Part,
    /// All look ready, though a warning or a status may cast doubt on that.
    All,
}

pub fn check(harness: &mut Harness) -> Result<Convergence> {
    if harness.inventory.reconciled.is_empty() {
        let outcome = Outcome::not_run(match harness.bed.target.build() {
            Some(_) => "the project has no controller".to_owned(),
            None => format!(
                "the program has neither listed nor watched a kind of the samples. {}",
                harness.operator.log_tail()
            ),
        });
        return Ok(Convergence {
            outcome,
            reached: Reached::Nothing,
        });
    }
    let refused = harness.apply_samples(harness.timeout)?;
    let Convergence { outcome, reached } = of_what_is_there(harness)?;
    for resource in &harness.inventory.reconciled {
        let mut objects = harness.converged.values();
        if !objects.any(|object| resource.is_kind_of(&object.value)) {
            harness.notes.add(
                Note::Untested,
                format!("{}: no sample leads to one", resource.kind),
            );
        }
    }
    let target = harness.bed.target;
    for sample in target.samples.iter().filter(|_| target.build().is_none()) {
        if target.may_reconcile(sample.group(), sample.kind())
            && harness.resource_of(sample).is_none()
        {
            let line = format!("{sample}: the program has neither listed nor watched its kind");
            harness.notes.add(Note::Untested, line);
        }
    }
    let mut attempts = harness.bed.audit.requests_since(Mark::default())?;
    attempts.retain(AuditedRequest::needs_a_container);
    harness.notes.add_all(
        Note::Untested,
        attempts
            .iter()
            .map(|request| format!("{request}: no container runs here")),
    );

    let outcome = outcome.and_failing(refused);
    let reached = if outcome.has_failed() {
        Reached::Part
    } else {
        reached
    };
    let outcome = match outcome {
        Outcome::Failed(failures) if may_lack_defaults(harness) => Outcome::not_run(format!(
            "the samples may need the defaults of a webhook that is left out, so write those into them:{}",
            listed(failures.into_lines())
        )),
        outcome => outcome,
    };
    Ok(Convergence { outcome, reached })
}

fn may_lack_defaults(harness: &Harness) -> bool {
    let reconciled = harness.inventory.reconciled.iter();
    let mut webhooks =
        reconciled.flat_map(|resource| harness.bed.target.unserved_webhooks_for(resource));
    webhooks.any(|webhook| webhook.is_mutating)
}

/// Waits until the objects in the cluster are ready and at rest, and keeps that state as the converged one.
pub fn of_what_is_there(harness: &mut Harness) -> Result<Convergence> {
    let is_ready = harness.until_none(Harness::unready)?.is_empty();
    if is_ready && !harness.knows_intent() {
        let quiet = FIRST_QUIET.min(harness.timeout);
        let rest = harness.await_rest_for(quiet, quiet + harness.timeout)?;
        if rest.changing.is_empty() {
            harness.longest_pause = rest.longest_pause;
        }
    } else {
        harness.await_rest()?;
    }
    if is_ready {
        harness.until_none(Harness::unready)?;
    }
    harness.converged = harness.objects()?;

    let mut failures = Vec::new();
    let mut seen = Vec::new();
    let mut doubts = Vec::new();
    for (title, standing) in harness.standings()? {
        match standing {
            Standing::Ready(sign) => seen.push(format!("{title}: {sign}")),
            Standing::Unready(why) | Standing::SaysUnready(why) => {
                failures.push(format!("{title}: {why}"))
            }
            Standing::Unclear(what) => doubts.push(format!("{title}: {what}")),
            Standing::Untouched => harness.notes.add(
                Note::Untested,
                format!("{title}: nothing shows that the operator has looked at it"),
            ),
            Standing::LeftAlone => {}
        }
    }
    let reconciled = &harness.inventory.reconciled;
    if !reconciled
        .iter()
        .all(|resource| harness.promises_ready(resource))
    {
        let hidden = if harness.knows_intent() {
            failed_reconciles(harness)?
        } else {
            signs_of_failure(harness, &mut doubts)?
        };
        for failure in hidden {
            if !failures.contains(&failure) {
                failures.push(failure);
            }
        }
    }
    let reached = match (failures.is_empty(), seen.is_empty() && doubts.is_empty()) {
        (false, _) => Reached::Part,
        (true, true) => Reached::Nothing,
        (true, false) => Reached::All,
    };
    let outcome = if reached == Reached::All && !doubts.is_empty() {
        Outcome::not_run(format!(
            "no child is unready, but a reconcile may be failing:{}",
            listed(doubts)
        ))
    } else {
        Outcome::of(
            failures,
            seen,
            "the operator has done nothing for any sample",
        )
    };
    Ok(Convergence { outcome, reached })
}

/// Returns the errors that the reconciles of a restarted operator end with, even for objects that are no samples.
fn failed_reconciles(harness: &mut Harness) -> Result<Vec<String>> {
    harness.operator.stop();
    harness.operator.transcript.take_errors()?;
    harness.restart()?;
    harness.await_rest()?;
    let errors = harness.operator.transcript.take_errors()?;
    let objects = harness.objects()?;
    let described = errors.iter().map(|(uid, message)| {
        let title = title_of(uid, &objects).unwrap_or("an object that is no sample");
        format!("{title}: {message}")
    });
    Ok(described.collect())
}

/// Returns what shows from outside that reconciles fail, though no status says so: writes that the server
/// goes on refusing, and warnings that the operator repeats after a restart. A warning that
/// need not mean a failure goes into `doubts`.
fn signs_of_failure(harness: &mut Harness, doubts: &mut Vec<String>) -> Result<Vec<String>> {
    let refusals = harness.bed.audit.refusals_since(Mark::default())?;
    let warnings = harness.inventory.api.list(WARNINGS)?;
    let is_about_a_sample = |event| title_of(subject_of(event), &harness.converged).is_some();
    if refusals.is_empty() && !warnings.iter().any(is_about_a_sample) {
        return Ok(Vec::new());
    }
    let revision = cluster::revision(&harness.inventory.api.get(WARNINGS)?);
    harness.operator.stop();
    let mark = harness.bed.audit.mark()?;
    harness.restart()?;
    harness.await_rest()?;

    let refusals = harness.bed.audit.refusals_since(mark)?.into_iter();
    let mut failures = Vec::from_iter(
        refusals.map(|write| format!("the server refuses {write}: {}", write.refusal)),
    );
    let objects = harness.objects()?;
    for event in harness.inventory.api.list(WARNINGS)? {
        let Some((title, object)) = objects
            .iter()
            .find(|(_, object)| object.uid() == subject_of(&event))
        else {
            continue;
        };
        if cluster::revision(&event) <= revision
            || !harness.is_judged(title, object)
            || claim_of_readiness(&object.value).is_some()
        {
            continue;
        }
        let warning = format!(
            "{title}: it keeps getting the warning {}: {}",
            text(&event["reason"]),
            text(&event["message"])
        );
        // Our runtime reports a failed reconcile so. Another operator may warn of anything, and still do its work.
        if harness.bed.target.build().is_some()
            || inventory::descendants(object, &objects).is_empty()
        {
            failures.push(warning);
        } else {
            doubts.push(warning);
        }
    }
    Ok(failures)
}

fn subject_of(event: &serde_json::Value) -> &str {
    text(&event["involvedObject"]["uid"])
}

fn title_of<'a>(uid: &str, objects: &'a Objects) -> Option<&'a str> {
    let found = objects.iter().find(|(_, object)| object.uid() == uid);
    found.map(|(title, _)| title.as_str())
}
