//! What is remembered about an object between reconciles. A healthy one needs nothing, and none of
//! it matters for correctness: losing it costs at most a repeated Event or write.

use std::{sync::Arc, time::Duration};

use crate::{
    decisions::{
        backoff::{RepairBackoff, RetryBackoff},
        drift::DriftDetector,
        events::EventLimiter,
    },
    object::Object,
};

pub(crate) struct Memory {
    uid: Arc<str>,
    pub(super) retries: RetryBackoff,
    pub(super) repairs: RepairBackoff,
    pub(super) drift: DriftDetector,
    pub(super) events: EventLimiter,
    /// Reconciles in a row that wanted to delete a child, and found that their inputs had changed.
    pub(super) outdated_runs: u32,
    /// Reconciles in a row that had to start again.
    pub(super) restarts: u32,
}

impl Memory {
    pub fn new(object: &Object) -> Self {
        Self {
            uid: object.uid.clone(),
            retries: RetryBackoff::default(),
            repairs: RepairBackoff::default(),
            drift: DriftDetector::default(),
            events: EventLimiter::default(),
            outdated_runs: 0,
            restarts: 0,
        }
    }

    /// False for a new object of the same name.
    pub fn is_about(&self, object: &Object) -> bool {
        self.uid == object.uid
    }

    /// How long the next reconcile has to wait, whatever changes.
    pub fn hold(&self) -> Duration {
        self.retries.hold()
    }

    pub fn is_empty(&self) -> bool {
        self.retries.is_empty()
            && self.repairs.is_empty()
            && self.drift.is_empty()
            && self.events.is_empty()
            && self.outdated_runs == 0
    }
}
