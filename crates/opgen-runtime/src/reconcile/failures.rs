//! What has failed in a reconcile, whether or not the author passed the error on.
//!
//! Say a reconciler writes `let _ = bindings.apply(binding).await;` and returns `Ok`. The handle has noted
//! the refusal here, so the object is not ready and its status tells why. Had it been a read that failed,
//! nothing would be pruned either, as the reconciler took "unknown" for "absent". A failure is forgotten
//! only if the same call later succeeds, or the author dismisses it by its reason.

use crate::model::{
    error::{Class, Error},
    kind::Kind,
    object::Key,
};

/// How many failures a status quotes.
const NAMED: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Attempt {
    Read,
    Write,
}

#[derive(Default)]
pub(super) struct Failures(Vec<Failure>);

struct Failure {
    attempt: Attempt,
    kind: Kind,
    key: Key,
    error: Error,
}

impl Failures {
    /// Notes how the latest attempt on that object ended. `error` can then be dismissed.
    pub fn note(&mut self, attempt: Attempt, kind: &Kind, key: &Key, error: Option<&mut Error>) {
        let is_same = |earlier: &Failure| {
            earlier.attempt == attempt && earlier.key == *key && earlier.kind == *kind
        };
        self.0.retain(|earlier| !is_same(earlier));
        if let Some(error) = error {
            self.0.push(Failure {
                attempt,
                kind: kind.clone(),
                key: key.clone(),
                error: error.dismissible_copy(),
            });
        }
    }

    /// Why an input is unknown, if one is.
    pub fn of_reads(&self) -> Option<Error> {
        let mut reads = self
            .standing()
            .filter(|failure| failure.attempt == Attempt::Read);
        reads.next().map(|failure| failure.error.copy())
    }

    /// Whether a handle has found that the reconcile must start again.
    pub fn call_for_a_restart(&self) -> bool {
        self.standing()
            .any(|failure| failure.error.class == Class::Stale)
    }

    /// One error for them all, if there are any.
    pub fn into_error(self) -> Option<Error> {
        let first = self.most_urgent_first().into_iter().next()?;
        Some(self.added_to(first))
    }

    /// Adds to `first` the messages of those that it does not quote already.
    pub fn added_to(self, mut first: Error) -> Error {
        let mut errors = self.most_urgent_first();
        errors
            .retain(|other| other.class != Class::Stale && !first.message.contains(&other.message));
        for other in errors.iter().take(NAMED - 1) {
            first.append(&other.message);
        }
        if errors.len() >= NAMED {
            first.append(&format!("and {} more failed", errors.len() - (NAMED - 1)));
        }
        first
    }

    /// Equally urgent ones are sorted by their text, as children that are applied side by side fail in any order.
    fn most_urgent_first(&self) -> Vec<Error> {
        let mut errors = Vec::from_iter(self.standing().map(|failure| failure.error.copy()));
        errors.sort_by(|a, b| (urgency(a), &a.message).cmp(&(urgency(b), &b.message)));
        errors.dedup_by(|a, b| a.message == b.message);
        errors
    }

    fn standing(&self) -> impl Iterator<Item = &Failure> {
        self.0
            .iter()
            .filter(|failure| !failure.error.is_dismissed())
    }
}

/// The first error decides the reason and when the object is tried again. A wait is no failure, so it comes last.
fn urgency(error: &Error) -> u8 {
    match error.class {
        Class::Stale => 0,
        Class::Blocked => 1,
        Class::Transient => 2,
        Class::Terminal => 3,
        Class::Waiting => 4,
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    fn note(failures: &mut Failures, attempt: Attempt, name: &str, error: Option<&mut Error>) {
        failures.note(
            attempt,
            &Kind::of::<Secret>(),
            &Key::new("home", name),
            error,
        );
    }

    #[test]
    fn a_failure_is_forgotten_when_the_same_call_succeeds() {
        let mut failures = Failures::default();
        note(
            &mut failures,
            Attempt::Read,
            "a",
            Some(&mut Error::retry("no")),
        );
        note(&mut failures, Attempt::Write, "a", None);
        note(&mut failures, Attempt::Read, "b", None);
        assert!(failures.of_reads().is_some());
        note(&mut failures, Attempt::Read, "a", None);
        assert!(failures.into_error().is_none());
    }

    #[test]
    fn only_its_own_reason_dismisses_a_failure() {
        let mut failures = Failures::default();
        let mut error = Error::new(Class::Blocked, "Forbidden", "no");
        note(&mut failures, Attempt::Read, "a", Some(&mut error));
        let error = error.dismiss("NameConflict").unwrap_err();
        assert!(failures.of_reads().is_some());
        error.dismiss("Forbidden").unwrap();
        assert!(failures.of_reads().is_none());
    }

    #[test]
    fn the_failure_to_retry_soonest_leads_and_the_rest_are_named_or_counted() {
        let mut failures = Failures::default();
        for name in ["d", "c", "b"] {
            note(
                &mut failures,
                Attempt::Write,
                name,
                Some(&mut Error::terminal(name)),
            );
        }
        note(
            &mut failures,
            Attempt::Write,
            "z",
            Some(&mut Error::retry("z")),
        );
        let error = failures.into_error().unwrap();
        assert_eq!(
            (error.class, &*error.message),
            (Class::Transient, "z; b; c; and 1 more failed")
        );
    }

    #[test]
    fn an_error_that_was_passed_on_is_not_repeated() {
        let mut failures = Failures::default();
        let mut error = Error::retry("no");
        note(&mut failures, Attempt::Write, "a", Some(&mut error));
        assert_eq!(failures.added_to(error).message, "no");
    }
}
