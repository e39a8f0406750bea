//! How long to wait after a failure, and between repairs that keep being undone.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

const FIRST_RETRY: Duration = Duration::from_millis(5);
const SLOWEST_RETRY: Duration = Duration::from_secs(1000);
/// However often an object changes, it fails no more often than this for long.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

/// Repairs of one child, each soon after the last, that are made before it counts as a conflict.
const FREE_REPAIRS: u32 = 3;
/// A conflict is over when no repair has been needed for this long after one was allowed.
const CONFLICT_ENDS_AFTER: Duration = Duration::from_secs(10);
const FIRST_REPAIR_DELAY: Duration = Duration::from_secs(5);
const LONGEST_REPAIR_DELAY: Duration = Duration::from_secs(300);

/// The delay after a first failure, and the most that it doubles to.
#[derive(Clone, Copy)]
pub(crate) struct RetryDelays {
    pub first: Duration,
    pub longest: Duration,
}

impl Default for RetryDelays {
    fn default() -> Self {
        Self {
            first: FIRST_RETRY,
            longest: SLOWEST_RETRY,
        }
    }
}

#[derive(Default)]
pub(crate) struct RetryBackoff {
    failures: u32,
}

impl RetryBackoff {
    /// Counts a failure and returns how long to wait after it.
    pub fn failed(&mut self, delays: RetryDelays) -> Duration {
        let delay = doubled(delays.first, self.failures, delays.longest);
        self.failures = self.failures.saturating_add(1);
        delay
    }

    /// How long even a change has to wait after the last failure.
    pub fn hold(&self) -> Duration {
        let earlier = self.failures.checked_sub(1);
        earlier.map_or(Duration::ZERO, |failures| {
            doubled(FIRST_RETRY, failures, LONGEST_HOLD)
        })
    }

    pub fn succeeded(&mut self) {
        self.failures = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.failures == 0
    }
}

#[derive(Default)]
pub(crate) struct RepairBackoff(Vec<Repairs>);

struct Repairs {
    child_uid: Arc<str>,
    count: u32,
    last: Instant,
}

impl RepairBackoff {
    /// Counts a repair of a child, or says how much longer it has to wait.
    pub fn try_repair(&mut self, child_uid: &Arc<str>, now: Instant) -> Result<(), Duration> {
        self.0
            .retain(|repairs| now < repairs.next_allowed() + CONFLICT_ENDS_AFTER);
        match self
            .0
            .iter_mut()
            .find(|repair| repair.child_uid == *child_uid)
        {
            Some(repairs) if now < repairs.next_allowed() => {
                return Err(repairs.next_allowed() - now);
            }
            Some(repairs) => (repairs.count, repairs.last) = (repairs.count.saturating_add(1), now),
            None => self.0.push(Repairs {
                child_uid: child_uid.clone(),
                count: 1,
                last: now,
            }),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Repairs {
    fn next_allowed(&self) -> Instant {
        let rounds = self.count.checked_sub(FREE_REPAIRS);
        let delay = rounds.map(|n| doubled(FIRST_REPAIR_DELAY, n, LONGEST_REPAIR_DELAY));
        self.last + delay.unwrap_or_default()
    }
}

fn doubled(first: Duration, times: u32, limit: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(limit)
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;
    use crate::tests::seconds;

    #[test]
    fn retries_double_from_5_ms_to_1000_s_and_a_success_starts_them_again() {
        let mut backoff = RetryBackoff::default();
        let delays: Vec<_> = (0..100)
            .map(|_| backoff.failed(RetryDelays::default()).as_millis())
            .collect();
        assert_eq!(delays[..4], [5, 10, 20, 40]);
        assert_eq!(delays[17], 655_360);
        assert_eq!(delays[18..], [1_000_000; 82]);
        assert_eq!(backoff.hold(), seconds(2));
        backoff.succeeded();
        assert_eq!(backoff.hold(), seconds(0));
        assert!(backoff.is_empty());
        assert_eq!(backoff.failed(RetryDelays::default()).as_millis(), 5);
    }

    /// Repairs as soon as that is allowed, and returns how many seconds it waited.
    async fn repair(backoff: &mut RepairBackoff, child: &str) -> u64 {
        let Err(delay) = backoff.try_repair(&child.into(), Instant::now()) else {
            return 0;
        };
        advance(delay).await;
        assert_eq!(backoff.try_repair(&child.into(), Instant::now()), Ok(()));
        delay.as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn repairs_that_are_undone_slow_down_for_that_child_alone() {
        let mut backoff = RepairBackoff::default();
        for expected in [0, 0, 0, 5, 10, 20, 40, 80, 160, 300, 300] {
            assert_eq!(repair(&mut backoff, "contested").await, expected);
        }
        assert_eq!(repair(&mut backoff, "other").await, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_conflict_ends_after_ten_quiet_seconds() {
        for (pause, expected) in [(5 + 9, 10), (5 + 10, 0)] {
            let mut backoff = RepairBackoff::default();
            for _ in 0..3 {
                repair(&mut backoff, "child").await;
            }
            advance(seconds(pause)).await;
            assert_eq!(repair(&mut backoff, "child").await, 0);
            assert_eq!(repair(&mut backoff, "child").await, expected);
        }
    }
}
