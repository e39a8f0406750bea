//! The checks on the samples, one to a file. Each leaves the cluster as the next one needs it.

pub mod converges;
pub mod deletes;
mod drift;
mod permitted;
mod recovers;
mod repairs;
mod settles;
mod status;

use super::{
    harness::Harness,
    notes::Note,
    report::{Entry, Report},
    selection::Selection,
};
use crate::{
    cluster::{Outcome, Row},
    diagnostic::Result,
    model::verify::Check,
    system::ui,
};
use status::EarlyStatus;

/// The checks after `converges`, in their order, each with the checks that must not have failed before it.
const LATER: [(Check, &[Check]); 6] = [
    (Check::Status, &[]),
    (Check::Settles, &[Check::Converges]),
    (Check::Repairs, &[Check::Converges]),
    (Check::Deletes, &[]),
    (Check::Recovers, &[Check::Converges, Check::Deletes]),
    (Check::Permitted, &[]),
];

/// Returns why the samples are nothing to go on from, if they are not.
pub fn run(
    harness: &mut Harness,
    selection: &Selection,
    report: &mut Report,
) -> Result<Option<&'static str>> {
    ui::status("Checking", Check::Converges.claim());
    let mut early = EarlyStatus::default();
    if selection.runs(Check::Status) {
        early = EarlyStatus::observe(harness)?;
    }
    let converges = converges::check(harness)?;
    let converges = unless_it_has_ended(harness, converges);
    let is_idle = matches!(converges, Outcome::NotRun(_));
    let mut failed = Vec::new();
    if is_idle || converges.has_failed() && !selection.excuses(Check::Converges) {
        // The row is shown even if this check was not chosen, as it explains why the chosen ones did not run.
        failed.push(Check::Converges);
        let row = Row::of(Check::Converges, Check::Converges.claim(), converges);
        report.checks.push(Entry::new(Check::Converges, row));
    } else {
        harness.tolerate_unready()?;
        report
            .checks
            .extend(selection.entry(Check::Converges, converges));
    }

    const IDLE: &str = "the operator has done nothing for any sample";
    for (check, needs) in LATER {
        let obstacle = needs.iter().find(|needed| failed.contains(needed));
        let outcome = if is_idle && check == Check::Permitted {
            // A forbidden request may be why.
            Outcome::not_run(IDLE).and_failing(permitted::forbidden(harness)?)
        } else if is_idle {
            Outcome::not_run(IDLE)
        } else if let Some(obstacle) = obstacle {
            Outcome::not_run(format!("`{obstacle}` has failed"))
        } else if selection.runs(check) {
            ui::status("Checking", check.claim());
            let outcome = match check {
                Check::Status => status::check(harness, &early),
                Check::Settles => settles::check(harness)?,
                Check::Repairs => repairs::check(harness)?,
                Check::Deletes => deletes::check(harness)?,
                Check::Recovers => recovers::check(harness)?,
                _ => permitted::check(harness)?,
            };
            unless_it_has_ended(harness, outcome)
        } else {
            Outcome::not_run("it was not chosen")
        };
        failed.extend(outcome.has_failed().then_some(check));
        report.checks.extend(selection.entry(check, outcome));
    }
    if is_idle {
        return Ok(Some(IDLE));
    }
    if selection.only.is_empty() {
        let unused = permitted::unused(harness)?;
        harness.notes.add_all(Note::Unused, unused);
    }
    Ok(failed
        .contains(&Check::Converges)
        .then_some("`converges` has failed"))
}

/// An operator that has ended changes nothing, which must not be taken for rest. The next check gets a new one.
fn unless_it_has_ended(harness: &mut Harness, outcome: Outcome) -> Outcome {
    let Some(exit) = harness.operator.exit() else {
        return outcome;
    };
    // If it ends again at once, the next check says so.
    let _ = harness.restart();
    outcome.and_failing(vec![exit])
}
