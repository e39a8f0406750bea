//! Runs the checks on the samples, in the order in which each leaves the cluster for the next.

use super::{
    harness::Harness,
    report::{Report, Row, Verdict},
    selection::Selection,
};
use crate::{diagnostic::Result, model::verify::Check, system::ui};

type Test = fn(&mut Harness) -> Result<Vec<String>>;

/// The checks in their order, each with the checks that must not have failed before it.
const CHECKS: [(Check, &[Check], Test); 6] = [
    (Check::Status, &[], |harness| {
        harness.status_is_conventional()
    }),
    (Check::Settles, &[Check::Converges], |harness| {
        harness.settles()
    }),
    (
        Check::Repairs,
        &[Check::Converges, Check::Settles],
        |harness| harness.repairs(),
    ),
    (Check::Deletes, &[], |harness| harness.deletes()),
    (
        Check::Recovers,
        &[Check::Converges, Check::Deletes],
        |harness| harness.recovers(),
    ),
    (Check::Permitted, &[], |harness| harness.is_permitted()),
];

/// Returns whether the samples converge as far as they have to.
pub fn check(harness: &mut Harness, selection: &Selection, report: &mut Report) -> Result<bool> {
    ui::status("Checking", Check::Converges.claim());
    let converges = Row::judged(Check::Converges, harness.converges()?);
    let mut failed = Vec::new();
    if converges.verdict == Verdict::Failed && !selection.excuses(Check::Converges) {
        // The row is shown even if this check was not chosen, as it explains why the chosen ones did not run.
        failed.push(Check::Converges);
        report.checks.push(converges);
    } else {
        harness.tolerate_unready()?;
        report
            .checks
            .extend(selection.row(Check::Converges, || converges));
    }

    for (check, needs, test) in CHECKS {
        let mut row = Row::new(check, Verdict::NotRun, Vec::new());
        if selection.runs(check) && !needs.iter().any(|needed| failed.contains(needed)) {
            ui::status("Checking", check.claim());
            row = Row::judged(check, test(harness)?);
        }
        failed.extend((row.verdict == Verdict::Failed).then_some(check));
        report.checks.extend(selection.row(check, || row));
    }
    if selection.only.is_empty() {
        let claim = "granted permissions that the samples did not need";
        report
            .checks
            .push(Row::note("unused", claim, harness.unused_permissions()?));
    }
    Ok(!failed.contains(&Check::Converges))
}
