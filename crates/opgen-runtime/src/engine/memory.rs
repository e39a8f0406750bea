//! What is remembered about an object between reconciles. A healthy one needs nothing, and none of
//! it matters for correctness: losing it costs at most a repeated Event or write.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::worker::Interest;

const FIRST_BACKOFF: Duration = Duration::from_millis(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1000);

/// Repairs of one child, each soon after the last, that are made before it counts as a fight.
const FREE_REPAIRS: u32 = 3;
const PEACE_AFTER: Duration = Duration::from_secs(10);
const FIRST_TRUCE: Duration = Duration::from_secs(5);
const LONGEST_TRUCE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Memory {
    pub uid: Option<Arc<str>>,
    pub failures: u32,
    pub interests: Vec<Interest>,
    pub published: Vec<Published>,
    pub wait: Option<Wait>,
    pub repairs: Vec<Repairs>,
    /// Children whose field ownership, straight after an apply, does not show all that was applied
    /// (the server dropped a field), with that ownership. Applying again would change nothing.
    pub as_good_as_it_gets: Vec<(Arc<str>, Option<Box<str>>)>,
}

pub(super) struct Published {
    pub reason: String,
    pub note: String,
    pub at: Instant,
}

/// A wait that gets an Event if it lasts.
pub(super) struct Wait {
    pub subject: String,
    pub reason: &'static str,
    pub message: String,
    pub announce_at: Option<Instant>,
}

pub(super) struct Repairs {
    child: Arc<str>,
    count: u32,
    last: Instant,
}

impl Memory {
    pub fn is_blank(&self) -> bool {
        self.failures == 0
            && self.wait.is_none()
            && self.interests.is_empty()
            && self.published.is_empty()
            && self.repairs.is_empty()
            && self.as_good_as_it_gets.is_empty()
    }

    /// Counts a failure and returns how long to wait after it.
    pub fn back_off(&mut self) -> Duration {
        let delay = doubled(FIRST_BACKOFF, self.failures, LONGEST_BACKOFF);
        self.failures = self.failures.saturating_add(1);
        delay
    }

    /// Counts a repair of `child`, or says how long to hold off because it keeps being undone.
    pub fn try_repair(&mut self, child: &Arc<str>) -> Result<(), Duration> {
        self.repairs
            .retain(|repairs| repairs.last.elapsed() < repairs.truce() + PEACE_AFTER);
        match self.repairs.iter_mut().find(|it| it.child == *child) {
            Some(repairs) => {
                let remaining = repairs.truce().saturating_sub(repairs.last.elapsed());
                if !remaining.is_zero() {
                    return Err(remaining);
                }
                repairs.count = repairs.count.saturating_add(1);
                repairs.last = Instant::now();
            }
            None => self.repairs.push(Repairs {
                child: child.clone(),
                count: 1,
                last: Instant::now(),
            }),
        }
        Ok(())
    }
}

impl Repairs {
    fn truce(&self) -> Duration {
        let rounds = self.count.checked_sub(FREE_REPAIRS);
        rounds.map_or(Duration::ZERO, |n| doubled(FIRST_TRUCE, n, LONGEST_TRUCE))
    }
}

fn doubled(first: Duration, times: u32, limit: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(limit)
}
