//! What `doctor` reports.

use serde::Serialize;

use crate::{
    cluster::{Outcome, Row, Verdict},
    diagnostic::Result,
};

pub const FINALIZER_CURE: &str = "run the operator that set the finalizer, so that it can clean up; to skip \
    the cleanup, remove the finalizer with `kubectl edit`";

#[derive(Clone, Serialize)]
pub struct Problem {
    pub check: &'static str,
    pub cause: String,
    pub cure: String,
}

impl Problem {
    pub fn new(check: &'static str, cause: impl ToString, cure: impl ToString) -> Self {
        Self {
            check,
            cause: cause.to_string(),
            cure: cure.to_string(),
        }
    }
}

/// What one check has found, and what it looked at.
#[derive(Default)]
pub struct Found {
    pub problems: Vec<Problem>,
    /// What it saw to be right.
    pub seen: Vec<String>,
}

impl Found {
    /// Adds the problems of one subject or, if there are none, what was `seen` of it.
    pub fn add(&mut self, problems: impl IntoIterator<Item = Problem>, seen: String) {
        let before = self.problems.len();
        self.problems.extend(problems);
        self.seen
            .extend((self.problems.len() == before).then_some(seen));
    }
}

#[derive(Default, Serialize)]
pub struct Diagnosis {
    pub checks: Vec<Row>,
    pub problems: Vec<Problem>,
}

impl Diagnosis {
    /// Runs one check. If the server refuses it, that is a problem of its own, and the other checks go on.
    pub fn check(
        &mut self,
        name: &str,
        claim: &'static str,
        why_not_run: &str,
        check: impl FnOnce(&mut Found) -> Result<()>,
    ) {
        let mut found = Found::default();
        let result = check(&mut found);
        let failures = Vec::from_iter(found.problems.iter().map(|problem| problem.cause.clone()));
        self.problems.append(&mut found.problems);
        let outcome = match result {
            Ok(()) => Outcome::of(failures, found.seen, why_not_run),
            Err(error) => {
                let cause = format!("cannot check that {claim}: {}", error.cause);
                self.problems.push(Problem::new(
                    "unchecked",
                    cause,
                    error.cure.unwrap_or_default(),
                ));
                Outcome::not_run(error.cause).and_failing(failures)
            }
        };
        self.checks.push(Row::of(name, claim, outcome));
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.checks
            .iter()
            .filter(|row| row.verdict() == verdict)
            .count()
    }
}
