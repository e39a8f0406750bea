//! What is remembered about an object between reconciles. A healthy one needs nothing, and none of
//! it matters for correctness: losing it costs at most a repeated Event or write.

use std::sync::Arc;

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
}

impl Memory {
    pub fn new(object: &Object) -> Self {
        Self {
            uid: object.uid.clone(),
            retries: RetryBackoff::default(),
            repairs: RepairBackoff::default(),
            drift: DriftDetector::default(),
            events: EventLimiter::default(),
        }
    }

    /// False for a new object of the same name.
    pub fn is_about(&self, object: &Object) -> bool {
        self.uid == object.uid
    }

    pub fn is_empty(&self) -> bool {
        self.retries.is_empty()
            && self.repairs.is_empty()
            && self.drift.is_empty()
            && self.events.is_empty()
    }
}
