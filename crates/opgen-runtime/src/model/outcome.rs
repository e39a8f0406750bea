use std::{fmt::Display, time::Duration};

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use serde::Serialize;
use serde_json::Value;

use super::error::Result;

/// How a reconcile ended, for reconcilers that have more to say than a status.
///
/// ```
/// use std::time::Duration;
///
/// use opgen_runtime::Outcome;
///
/// fn outcome(backup_is_done: bool) -> Outcome {
///     if backup_is_done {
///         return Outcome::done(());
///     }
///     // No watch reports on the backup, so look again.
///     Outcome::waiting((), "the backup").requeue_after(Duration::from_secs(30))
/// }
/// ```
///
/// A status replaces the stored one, after `waiting` too, except that conditions are merged by type.
/// `()` leaves the stored fields as they are. Under
/// [`write_status`](crate::Controller::write_status) it is a plain merge patch instead.
#[derive(Debug)]
#[must_use]
pub struct Outcome<S = ()> {
    pub(crate) status: S,
    pub(crate) waiting_for: Option<String>,
    pub(crate) requeue_after: Option<Duration>,
    pub(crate) removed_conditions: Vec<String>,
}

impl<S> Outcome<S> {
    /// The reconcile ran to its end. Children that it did not apply, read or keep are pruned,
    /// unless they cannot be made again.
    pub fn done(status: S) -> Self {
        Self {
            status,
            waiting_for: None,
            requeue_after: None,
            removed_conditions: Vec::new(),
        }
    }

    /// The reconcile stopped early to wait for `what`, such as `"the database"`.
    ///
    /// Nothing is pruned, the object is not `Ready`, and a cleanup function keeps its finalizer.
    /// A change to a child or a watched object resumes it; for anything else add
    /// [`requeue_after`](Self::requeue_after).
    pub fn waiting(status: S, what: impl Display) -> Self {
        Self {
            waiting_for: Some(what.to_string()),
            ..Self::done(status)
        }
    }

    /// Reconciles again after `delay` at the latest.
    pub fn requeue_after(mut self, delay: Duration) -> Self {
        self.requeue_after = Some(delay);
        self
    }

    /// Takes a condition of yours off the object, even if the status has it.
    ///
    /// ```
    /// let outcome = opgen_runtime::Outcome::done(()).remove_condition("BackedUp");
    /// ```
    pub fn remove_condition(mut self, type_: &str) -> Self {
        self.removed_conditions.push(type_.to_owned());
        self
    }
}

/// What a reconciler may return in its `Result`: a status, `()`, or an [`Outcome`] of either.
#[diagnostic::on_unimplemented(
    message = "a reconciler cannot return `{Self}`",
    note = "return the kind's status, `()`, or an `Outcome` of either"
)]
pub trait IntoOutcome {
    #[doc(hidden)]
    const HAS_STATUS: bool = false;
    #[doc(hidden)]
    fn into_outcome(self) -> Result<Outcome<Value>>;
}

impl<S: Serialize> IntoOutcome for S {
    const HAS_STATUS: bool = size_of::<S>() > 0;

    fn into_outcome(self) -> Result<Outcome<Value>> {
        Outcome::done(self).into_outcome()
    }
}

impl<S: Serialize> IntoOutcome for Outcome<S> {
    const HAS_STATUS: bool = size_of::<S>() > 0;

    fn into_outcome(self) -> Result<Outcome<Value>> {
        Ok(Outcome {
            status: serde_json::to_value(self.status)?,
            waiting_for: self.waiting_for,
            requeue_after: self.requeue_after,
            removed_conditions: self.removed_conditions,
        })
    }
}

/// A condition of your own, for the `conditions` of the status that you return.
///
/// The runtime fills in `observedGeneration`, and keeps `lastTransitionTime` until `holds` changes.
///
/// ```
/// let backed_up = opgen_runtime::condition("BackedUp", false, "NoBucket", "name a bucket");
/// assert_eq!((&*backed_up.type_, &*backed_up.status), ("BackedUp", "False"));
/// ```
///
/// A false `Ready` that you make here keeps the object from being ready, with your reason and message.
///
/// A true `Ready`, `Reconciling` and `Stalled` are the runtime's to set, and are ignored. A condition that
/// you hand back unchanged keeps its generation. One that you stop returning stays, until
/// [`Outcome::remove_condition`]. Secrets are redacted from it as from errors. On a kind that is not
/// registered with [`Operator::crd`](crate::Operator::crd), it is written just as it is.
pub fn condition(type_: &str, holds: bool, reason: &str, message: impl Display) -> Condition {
    condition_at(Timestamp::now(), type_, holds, reason, message)
}

pub(crate) fn condition_at(
    now: Timestamp,
    type_: &str,
    holds: bool,
    reason: &str,
    message: impl Display,
) -> Condition {
    Condition {
        type_: type_.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason: reason.to_owned(),
        message: message.to_string(),
        last_transition_time: Time(now),
        observed_generation: None,
    }
}
