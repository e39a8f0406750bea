//! The result of a check, in `verify` and in `doctor`.

/// A check has passed only if it can say what it saw.
pub enum Outcome {
    Passed(Evidence),
    Failed(Evidence),
    /// It had nothing to judge, for this reason.
    NotRun(String),
}

/// At least one observation. Only this module makes one, so no outcome can be without.
pub struct Evidence(Vec<String>);

impl Outcome {
    /// Fails on any of `failures`, and otherwise passes on any of `seen`. With neither, nothing was judged.
    pub fn of(failures: Vec<String>, seen: Vec<String>, why_not_run: impl ToString) -> Self {
        if !failures.is_empty() {
            Self::Failed(Evidence(failures))
        } else if !seen.is_empty() {
            Self::Passed(Evidence(seen))
        } else {
            Self::not_run(why_not_run)
        }
    }

    pub fn not_run(why: impl ToString) -> Self {
        Self::NotRun(why.to_string())
    }

    /// Adds `failures`, before any that it has. What it saw to be right no longer counts.
    pub fn and_failing(self, mut failures: Vec<String>) -> Self {
        if failures.is_empty() {
            return self;
        }
        if let Self::Failed(Evidence(earlier)) = self {
            failures.extend(earlier);
        }
        Self::Failed(Evidence(failures))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }
}

impl Evidence {
    pub fn into_lines(self) -> Vec<String> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_observation_with_no_failure_passes() {
        let lines = |count| vec!["a line".to_owned(); count];
        for (failures, seen, has_passed, has_failed) in [
            (0, 0, false, false),
            (0, 1, true, false),
            (1, 0, false, true),
            (1, 1, false, true),
        ] {
            let outcome = Outcome::of(lines(failures), lines(seen), "why");
            assert_eq!(
                (matches!(outcome, Outcome::Passed(_)), outcome.has_failed()),
                (has_passed, has_failed)
            );
            assert!(outcome.and_failing(lines(1)).has_failed());
        }
    }
}
