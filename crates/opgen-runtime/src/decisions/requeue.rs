//! When to come back to an object if nothing changes.

use std::time::Duration;

use crate::{error::Class, metrics::Ending};

/// How often to look at an obstacle that no watch reports on, such as a missing permission.
const SLOWEST_POLL: Duration = Duration::from_secs(10);

/// Why an object is due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Work {
    Reconcile,
    /// Its wait has lasted long enough for an Event.
    PublishWait,
}

/// What to do, and after how long.
pub(crate) type Requeue = Option<(Duration, Work)>;

/// `timers` each ask for a reconcile, which also publishes a wait that is due.
pub(crate) fn after_success(
    timers: [Option<Duration>; 2],
    publish_wait_after: Option<Duration>,
) -> (Ending, Requeue) {
    match timers.into_iter().flatten().min() {
        Some(delay) => {
            let delay = delay.min(publish_wait_after.unwrap_or(delay));
            (Ending::RequeuedAfter, Some((delay, Work::Reconcile)))
        }
        None => {
            let publish = publish_wait_after.map(|delay| (delay, Work::PublishWait));
            (Ending::Success, publish)
        }
    }
}

/// Even a terminal error is retried until the status shows it.
pub(crate) fn after_failure(
    class: Class,
    is_in_status: bool,
    backoff: Duration,
) -> (Ending, Requeue) {
    let (ending, delay) = match class {
        Class::Terminal if is_in_status => return (Ending::Terminal, None),
        Class::Stale | Class::Waiting => (Ending::Requeued, backoff.min(SLOWEST_POLL)),
        Class::Blocked => (Ending::Error, backoff.min(SLOWEST_POLL)),
        Class::Terminal | Class::Transient => (Ending::Error, backoff),
    };
    (ending, Some((delay, Work::Reconcile)))
}
