//! When to come back to an object if nothing changes.

use std::time::Duration;

use crate::{model::error::Class, telemetry::metrics::Ending};

/// How often to look at an obstacle that no watch reports on, such as a missing permission.
pub(crate) const SLOWEST_POLL: Duration = Duration::from_secs(10);
const AFTER_OVERTAKEN: Duration = Duration::from_secs(2);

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
    timers: impl IntoIterator<Item = Option<Duration>>,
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

/// What put a delete off may wake nobody: it can be our own write, or a change that the author filters out.
pub(crate) fn after_overtaken_delete(requeue: Requeue) -> Requeue {
    let delay = requeue.map_or(AFTER_OVERTAKEN, |(delay, _)| delay.min(AFTER_OVERTAKEN));
    Some((delay, Work::Reconcile))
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

#[cfg(test)]
mod tests {
    use super::{Work::*, *};
    use crate::tests::seconds;

    #[test]
    fn a_delete_that_was_put_off_is_always_tried_again() {
        for (requeue, delay) in [
            (None, 2),
            (Some((seconds(3), PublishWait)), 2),
            (Some((seconds(1), Reconcile)), 1),
        ] {
            assert_eq!(
                after_overtaken_delete(requeue),
                Some((seconds(delay), Reconcile))
            );
        }
    }

    #[test]
    fn after_a_success_the_earliest_timer_wins() {
        for (timers, wait, ending, expected) in [
            ([None, None], None, Ending::Success, None),
            (
                [None, None],
                Some(3),
                Ending::Success,
                Some((3, PublishWait)),
            ),
            (
                [Some(60), None],
                None,
                Ending::RequeuedAfter,
                Some((60, Reconcile)),
            ),
            (
                [Some(60), Some(5)],
                None,
                Ending::RequeuedAfter,
                Some((5, Reconcile)),
            ),
            (
                [Some(60), None],
                Some(3),
                Ending::RequeuedAfter,
                Some((3, Reconcile)),
            ),
            (
                [Some(1), None],
                Some(3),
                Ending::RequeuedAfter,
                Some((1, Reconcile)),
            ),
        ] {
            assert_eq!(
                after_success(timers.map(|timer| timer.map(seconds)), wait.map(seconds)),
                (ending, expected.map(|(delay, work)| (seconds(delay), work)))
            );
        }
    }

    #[test]
    fn an_obstacle_that_no_watch_reports_on_is_looked_at_every_ten_seconds() {
        for (class, is_in_status, backoff, ending, expected) in [
            (Class::Transient, true, 500, Ending::Error, Some(500)),
            (Class::Terminal, true, 500, Ending::Terminal, None),
            (Class::Terminal, false, 500, Ending::Error, Some(500)),
            (Class::Blocked, true, 500, Ending::Error, Some(10)),
            (Class::Blocked, true, 2, Ending::Error, Some(2)),
            (Class::Waiting, true, 500, Ending::Requeued, Some(10)),
            (Class::Stale, false, 500, Ending::Requeued, Some(10)),
        ] {
            assert_eq!(
                after_failure(class, is_in_status, seconds(backoff)),
                (ending, expected.map(|delay| (seconds(delay), Reconcile))),
                "{class:?}"
            );
        }
    }
}
