//! Decides when each object is reconciled, on top of kube-runtime's scheduler.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{Stream, channel::mpsc};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    manager::ControllerMetrics,
    object::{Key, Object},
};

/// Longer delays overflow the scheduler's timer wheel.
const LONGEST_DELAY: Duration = Duration::from_secs(180 * 24 * 3600);

/// One version of one object.
#[derive(PartialEq)]
pub(super) struct Stamp(Arc<str>, Box<str>);

impl Stamp {
    pub fn of(object: &Object) -> Self {
        Self(object.uid.clone(), object.resource_version.clone())
    }
}

pub(super) struct Queue {
    state: Mutex<State>,
    metrics: ControllerMetrics,
}

#[derive(Default)]
struct State {
    /// Absent while this replica does not lead.
    requests: Option<mpsc::UnboundedSender<ScheduleRequest<Key>>>,
    due: HashMap<Key, Instant>,
    /// The objects being reconciled, with the changes that arrived meanwhile.
    running: HashMap<Key, Vec<Stamp>>,
}

impl Queue {
    pub fn new(metrics: ControllerMetrics) -> Self {
        Self {
            state: Mutex::default(),
            metrics,
        }
    }

    /// Starts afresh, and returns the keys as they fall due.
    pub fn open(&self) -> impl Stream<Item = Key> + use<> {
        let (sender, receiver) = mpsc::unbounded();
        *self.state.lock() = State {
            requests: Some(sender),
            ..State::default()
        };
        scheduler(receiver)
    }

    pub fn close(&self) {
        *self.state.lock() = State::default();
    }

    /// Asks for a reconcile of `key`, because `changed` changed.
    pub fn notify(&self, key: &Key, changed: &Object) {
        let mut state = self.state.lock();
        match state.running.get_mut(key) {
            Some(changes) => changes.push(Stamp::of(changed)),
            None => self.schedule(&mut state, key, Duration::ZERO),
        }
    }

    /// Claims a key from the scheduler. False for a request that an earlier run already answered.
    pub fn start(&self, key: &Key) -> bool {
        let mut state = self.state.lock();
        let Some(due) = state.due.remove(key) else {
            return false;
        };
        self.metrics.waited_in_queue(due.elapsed());
        state.running.insert(key.clone(), Vec::new());
        true
    }

    /// Runs `key` again at once if anything but its own writes changed meanwhile. Ignoring those
    /// saves a reconcile, and keeps a status write from cutting a backoff short.
    pub fn finish(&self, key: &Key, own_writes: &[Stamp], again_after: Option<Duration>) {
        let mut state = self.state.lock();
        let changes = state.running.remove(key).unwrap_or_default();
        if changes.iter().any(|change| !own_writes.contains(change)) {
            self.schedule(&mut state, key, Duration::ZERO);
        } else if let Some(delay) = again_after {
            self.schedule(&mut state, key, delay);
        }
    }

    /// How many objects are due and have no worker yet.
    pub fn depth(&self) -> usize {
        let now = Instant::now();
        let state = self.state.lock();
        state.due.values().filter(|due| **due <= now).count()
    }

    fn schedule(&self, state: &mut State, key: &Key, delay: Duration) {
        let run_at = Instant::now() + delay.min(LONGEST_DELAY);
        if state.due.get(key).is_some_and(|due| *due <= run_at) {
            return;
        }
        let request = ScheduleRequest {
            message: key.clone(),
            run_at,
        };
        let requests = state.requests.as_ref();
        if requests.is_some_and(|requests| requests.unbounded_send(request).is_ok()) {
            state.due.insert(key.clone(), run_at);
            self.metrics.queued();
        }
    }
}
