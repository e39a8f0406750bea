//! What all the workers of one kind share: the cluster, the sample and the deadline.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;

use super::cache::Cache;
use crate::cluster::{Resource, verify::test_bed::TestBed};

pub struct Environment<'a> {
    pub bed: &'a TestBed<'a>,
    pub cache: &'a Cache,
    /// The kind that is explored, in its sample's version.
    pub resource: Resource,
    pub promises_ready: bool,
    /// Whether the operator tells how each reconcile ends. If not, its requests and the time that passes must.
    pub has_transcript: bool,
    pub sample: &'a Value,
    pub timeout: Duration,
    pub deadline: Option<Instant>,
    pub is_cancelled: AtomicBool,
    /// The longest that the sample stands still on its way to being ready, as with `minReadySeconds`.
    pub longest_pause: Mutex<Duration>,
}

impl Environment<'_> {
    /// Returns a short, unique name for the kind, to use in the names of the workers' namespaces.
    pub fn name(&self) -> String {
        let resource = &self.resource;
        let kind = self.resource.kind.to_lowercase();
        let mut kinds = self.bed.candidates.iter();
        let index =
            kinds.position(|other| other.group == resource.group && other.kind == resource.kind);
        format!("{kind:.20}{}", index.unwrap_or(0))
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
