//! What `doctor` reports.

use serde::Serialize;

use crate::diagnostic::Result;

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

/// A check that is refused must not take the findings of the others with it.
pub fn attempt(what: &str, check: impl FnOnce() -> Result<Vec<Problem>>) -> Vec<Problem> {
    check().unwrap_or_else(|error| {
        let cause = format!("cannot check {what}: {}", error.cause);
        vec![Problem::new(
            "unchecked",
            cause,
            error.cure.unwrap_or_default(),
        )]
    })
}
