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
use converges::{Convergence, Reached};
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
    let Convergence { outcome, reached } = converges::check(harness)?;
    let outcome = unless_it_has_ended(harness, outcome);
    let is_idle = reached == Reached::Nothing && !outcome.has_failed();
    let is_excused = selection.excuses(Check::Converges) && !is_idle;
    let mut failed = Vec::new();
    if is_excused || matches!(outcome, Outcome::Passed(_)) {
        harness.tolerate_unready()?;
        report
            .checks
            .extend(selection.entry(Check::Converges, outcome));
    } else {
        failed
            .extend((reached != Reached::All || outcome.has_failed()).then_some(Check::Converges));
        // The row is shown even if this check was not chosen, as the run cannot pass without it.
        let row = Row::of(Check::Converges, Check::Converges.claim(), outcome);
        report.checks.push(Entry::new(Check::Converges, row));
    }

    const IDLE: &str = "`converges` was not run";
    for (check, needs) in LATER {
        let obstacle = needs.iter().find(|needed| failed.contains(needed));
        let outcome = if is_idle && check == Check::Permitted {
            // A forbidden request may be why.
            Outcome::not_run(IDLE).and_failing(permitted::forbidden(harness)?)
        } else if is_idle {
            Outcome::not_run(IDLE)
        } else if let Some(obstacle) = obstacle {
            Outcome::not_run(format!("`{obstacle}` has not passed"))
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
        .then_some("`converges` has not passed"))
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
