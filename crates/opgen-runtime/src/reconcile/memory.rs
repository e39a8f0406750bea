//! What is remembered about an object between reconciles. A healthy one needs nothing, and none of
//! it matters for correctness: losing it costs at most a repeated Event or write. What a replacement must
//! keep is also stored in the owner's status, where that has conditions.

use std::{sync::Arc, time::Duration};

use crate::{
    decisions::{
        backoff::{RepairBackoff, RetryBackoff},
        drift::DriftDetector,
        events::EventLimiter,
        hand_over::HandedOver,
        restarts::Restarts,
    },
    model::{
        kind::Kind,
        object::{Key, Object},
    },
};

pub(crate) struct Memory {
    uid: Arc<str>,
    pub(super) retries: RetryBackoff,
    pub(super) repairs: RepairBackoff,
    pub(super) drift: DriftDetector,
    pub(super) events: EventLimiter,
    /// How many reconciles in a row wanted to delete a child, and found that their inputs had changed.
    pub(super) outdated_runs: u32,
    /// Counts the reconciles in a row that had to start again.
    pub(super) restarts: Restarts,
    /// What another controller had set in the children that are being replaced.
    handed_over: Vec<(Kind, Key, HandedOver)>,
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
            restarts: Restarts::default(),
            handed_over: Vec::new(),
        }
    }

    pub(super) fn handed_over(&self, kind: &Kind, child: &Key) -> Option<HandedOver> {
        let found = self
            .handed_over
            .iter()
            .find(|(its_kind, its_key, _)| *its_kind == *kind && *its_key == *child);
        found.map(|(_, _, values)| values.clone())
    }

    pub(super) fn remember_handed_over(&mut self, kind: &Kind, child: &Key, values: HandedOver) {
        self.forget_handed_over(kind, child);
        self.handed_over.push((kind.clone(), child.clone(), values));
    }

    pub(super) fn forget_handed_over(&mut self, kind: &Kind, child: &Key) {
        self.handed_over
            .retain(|(its_kind, its_key, _)| *its_kind != *kind || *its_key != *child);
    }

    /// Whether it is about this very object, and not an earlier one of the same name.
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
            && self.handed_over.is_empty()
    }
}
