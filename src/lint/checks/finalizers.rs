//! Permissions that remain only for the finalizers of an earlier build.

use crate::{
    diagnostic::Result,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Lint},
    },
};

pub const CHECK: Check = Check {
    lints: &[FORMER_FINALIZER],
    run: Run::Project(findings),
};

const FORMER_FINALIZER: Lint = Lint::note("former-finalizer");

fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let findings = subject.description.kinds_with_former_rules().map(|kind| {
        Finding::of_project(
            FORMER_FINALIZER,
            format!("the role still lets the {kind} controller release its former finalizers"),
            format!("once this build has run in every cluster, run `opgen gen --retire-finalizers {kind}`"),
        )
    });
    Ok(findings.collect())
}
