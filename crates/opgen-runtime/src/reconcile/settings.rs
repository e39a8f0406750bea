//! What stays the same from one reconcile to the next.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::Arc,
    time::Duration,
};

use serde_json::Value;

use crate::{
    cluster::seam::{Scope, View},
    decisions::{backoff::RetryDelays, readiness::Readiness, status::StatusShape},
    error::Result,
    kind::Kind,
    object::Object,
};

pub(crate) type States = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;
pub(crate) type ReadinessCheck = Box<dyn Fn(&Object) -> Readiness + Send + Sync>;

/// What all controllers share.
pub(crate) struct OperatorSettings {
    pub name: &'static str,
    /// This replica, as Events and the Lease name it.
    pub identity: String,
    pub states: States,
    pub reconcile_timeout: Duration,
    pub resync_period: Option<Duration>,
    /// The labels that `--watch-selector` tests. Children inherit them, to stay in the same share.
    pub selector_labels: Vec<String>,
}

pub(crate) struct ControllerSettings {
    pub kind: Kind,
    pub finalizer: String,
    pub readiness: Vec<(Kind, ReadinessCheck)>,
    pub status: StatusShape,
    pub status_on_error: Result<Value>,
    pub prunes_claims: bool,
    pub never_pruned: Vec<Kind>,
    pub retry_delays: RetryDelays,
    pub is_pausable: bool,
    /// The caches that the parameters read.
    pub views: Vec<View>,
}

impl ControllerSettings {
    pub fn new(kind: Kind) -> Self {
        Self {
            finalizer: format!("{}/cleanup", kind.qualified_plural()),
            kind,
            readiness: Vec::new(),
            status: StatusShape::Untouched,
            status_on_error: Ok(Value::Null),
            prunes_claims: false,
            never_pruned: Vec::new(),
            retry_delays: RetryDelays::default(),
            is_pausable: false,
            views: Vec::new(),
        }
    }

    pub fn reconciled(&self) -> View {
        View::new(self.kind.clone(), Scope::Reconciled)
    }
}
