//! Decides when and in which order objects are reconciled, on top of kube-runtime's scheduler.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{
    Stream,
    channel::mpsc,
    stream::{PollNext, select, select_with_strategy},
};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    cluster::cache::CacheEvent,
    decisions::requeue::{Requeue, Work},
    model::object::{Key, Object},
    telemetry::metrics::ControllerMetrics,
};

/// Longer delays overflow the scheduler's timer wheel.
const LONGEST_DELAY: Duration = Duration::from_secs(180 * 24 * 3600);
/// One turn in so many goes to the backlog, so that nothing in it starves.
const BACKLOG_TURN: u8 = 4;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Priority {
    /// A timer has run out, or all objects are to be reconciled at once.
    Backlog,
    /// Something has just happened that concerns this one object.
    Fresh,
}

/// One version of one object.
#[derive(PartialEq)]
pub(super) struct Version {
    uid: Arc<str>,
    resource_version: Box<str>,
}

impl Version {
    pub fn of(object: &Object) -> Self {
        Self {
            uid: object.uid.clone(),
            resource_version: object.resource_version.clone(),
        }
    }
}

pub(super) struct Queue {
    state: Mutex<QueueState>,
    metrics: ControllerMetrics,
}

#[derive(Default)]
struct QueueState {
    /// There are none while this replica does not lead, and the queue is then closed.
    senders: Option<Senders>,
    due: HashMap<Key, Due>,
    running: HashMap<Key, Running>,
    /// Until when a change to an object that keeps failing has to wait.
    held: HashMap<Key, Instant>,
}

/// An object that is being reconciled, or whose reconcile is waiting for the caches to show its writes.
struct Running {
    since: Instant,
    /// The changes that have arrived meanwhile. One without a version, such as a removal, is never taken for
    /// the reconcile's own write.
    changes: Vec<Option<Version>>,
}

#[derive(Clone, Copy)]
struct Due {
    at: Instant,
    work: Work,
    priority: Priority,
}

/// A key may be in several of these. [`QueueState::due`] says what is still wanted of it.
struct Senders {
    /// This and `backlog` bypass the scheduler, whose timer would round the wait up to a millisecond or two.
    fresh: mpsc::UnboundedSender<Key>,
    backlog: mpsc::UnboundedSender<Key>,
    timed: mpsc::UnboundedSender<ScheduleRequest<Key>>,
}

impl Senders {
    /// Of two timers for one key, the scheduler keeps the earlier.
    fn set_timer(&self, key: &Key, run_at: Instant) {
        let message = key.clone();
        let _ = self
            .timed
            .unbounded_send(ScheduleRequest { message, run_at });
    }
}

impl Queue {
    pub fn new(metrics: ControllerMetrics) -> Self {
        Self {
            state: Mutex::default(),
            metrics,
        }
    }

    /// Empties the queue and opens it, and returns the keys as they fall due.
    pub fn open(&self) -> impl Stream<Item = Key> + use<> {
        let (fresh, fresh_keys) = mpsc::unbounded();
        let (backlog, backlog_keys) = mpsc::unbounded();
        let (timed, requests) = mpsc::unbounded();
        *self.state.lock() = QueueState {
            senders: Some(Senders {
                fresh,
                backlog,
                timed,
            }),
            ..QueueState::default()
        };
        let others = select(backlog_keys, scheduler(requests));
        select_with_strategy(fresh_keys, others, |turn: &mut u8| {
            *turn = (*turn + 1) % BACKLOG_TURN;
            match *turn {
                0 => PollNext::Right,
                _ => PollNext::Left,
            }
        })
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().senders.is_some()
    }

    pub fn close(&self) {
        *self.state.lock() = QueueState::default();
    }

    /// Asks for a reconcile of `key`, because of `change`.
    pub fn notify(&self, key: &Key, change: CacheEvent) {
        let mut state = self.state.lock();
        match state.running.get_mut(key) {
            Some(Running { changes, .. }) => {
                changes.push((!change.is_removal).then(|| Version::of(change.object)))
            }
            None => self.reconcile_soon(&mut state, key, Priority::Fresh),
        }
    }

    /// Asks for a reconcile that begins after now.
    pub fn wake(&self, key: &Key, priority: Priority) {
        let mut state = self.state.lock();
        match state.running.get_mut(key) {
            Some(Running { changes, .. }) => changes.push(None),
            None => self.reconcile_soon(&mut state, key, priority),
        }
    }

    /// Asks for a reconcile, unless one is under way.
    pub fn add(&self, key: &Key) {
        let mut state = self.state.lock();
        if !state.running.contains_key(key) {
            self.reconcile_soon(&mut state, key, Priority::Backlog);
        }
    }

    /// Marks `key` as running, and says what to do for it. There is nothing to do if an earlier run has
    /// already answered the request.
    pub fn start(&self, key: &Key) -> Option<Work> {
        let mut state = self.state.lock();
        let Due { at, work, .. } = *state.due.get(key)?;
        if at > Instant::now() {
            // The scheduler keeps one timer for a key, and this early request may have replaced the one that is due.
            state.senders.as_ref()?.set_timer(key, at);
            return None;
        }
        state.due.remove(key);
        self.metrics.waited_in_queue(at.elapsed());
        state.held.remove(key);
        state.running.insert(
            key.clone(),
            Running {
                since: Instant::now(),
                changes: Vec::new(),
            },
        );
        Some(work)
    }

    /// Runs `key` again at once if anything but its own writes changed meanwhile. Ignoring those
    /// saves a reconcile, and keeps a status write from cutting a backoff short. No change cuts it
    /// shorter than `hold`.
    pub fn finish(&self, key: &Key, own_writes: &[Version], next: Requeue, hold: Duration) {
        let mut state = self.state.lock();
        let changes = state
            .running
            .remove(key)
            .map_or(Vec::new(), |running| running.changes);
        if !hold.is_zero() {
            state.held.insert(key.clone(), Instant::now() + hold);
        }
        let is_own = |change: &Option<Version>| {
            change
                .as_ref()
                .is_some_and(|version| own_writes.contains(version))
        };
        if !changes.iter().all(is_own) {
            self.reconcile_soon(&mut state, key, Priority::Fresh);
        } else if let Some((delay, work)) = next {
            self.schedule(&mut state, key, delay, work, Priority::Backlog);
        }
    }

    /// How many objects are due and have no worker yet.
    pub fn depth(&self) -> usize {
        let now = Instant::now();
        let state = self.state.lock();
        state.due.values().filter(|due| due.at <= now).count()
    }

    /// How long each of the running reconciles has taken so far.
    pub fn ages_of_running(&self) -> Vec<Duration> {
        let state = self.state.lock();
        state
            .running
            .values()
            .map(|running| running.since.elapsed())
            .collect()
    }

    fn reconcile_soon(&self, state: &mut QueueState, key: &Key, priority: Priority) {
        let hold = state.held.get(key).map(|until| *until - Instant::now());
        self.schedule(
            state,
            key,
            hold.unwrap_or_default(),
            Work::Reconcile,
            priority,
        );
    }

    fn schedule(
        &self,
        state: &mut QueueState,
        key: &Key,
        delay: Duration,
        work: Work,
        priority: Priority,
    ) {
        let Some(senders) = &state.senders else {
            return;
        };
        let at = Instant::now() + delay.min(LONGEST_DELAY);
        let priority = if delay.is_zero() {
            priority
        } else {
            Priority::Backlog
        };
        let earlier = state.due.get(key).copied();
        let is_sooner = earlier.is_none_or(|earlier| at < earlier.at);
        let due = state
            .due
            .entry(key.clone())
            .or_insert(Due { at, work, priority });
        due.at = due.at.min(at);
        due.work = work;
        if !is_sooner && priority <= due.priority {
            return;
        }
        due.priority = priority;
        // A key that is due at once gets a timer too if it has a later one, which is thereby cleared. That
        // could otherwise outlive its object by months.
        if !delay.is_zero() || (is_sooner && earlier.is_some()) {
            senders.set_timer(key, at);
        }
        let _ = match priority {
            Priority::Fresh => senders.fresh.unbounded_send(key.clone()),
            Priority::Backlog if delay.is_zero() => senders.backlog.unbounded_send(key.clone()),
            Priority::Backlog => Ok(()),
        };
        self.metrics.queued();
    }
}

#[cfg(test)]
mod tests;
