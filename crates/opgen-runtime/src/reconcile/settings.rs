//! What stays the same from one reconcile to the next.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{access::Access, states::States};
use crate::{
    cluster::seam::{Scope, View},
    decisions::{
        backoff::RetryDelays, finalizers::Holder, readiness::Readiness, status::StatusShape,
    },
    model::{
        error::Result, kind::Kind, limit::Limit, object::Object, partial_status::PartialStatus,
    },
    telemetry::redact::Redactor,
};

pub(crate) type ReadinessCheck = Box<dyn Fn(&Object) -> Readiness + Send + Sync>;

/// Something that the author asks of the object being reconciled.
pub(crate) type Predicate = Box<dyn Fn(&Object) -> Result<bool> + Send + Sync>;
/// Takes a deleted owner and one of its children, and says whether that child outlives it.
pub(crate) type Retention = Box<dyn Fn(&Object, &Object) -> Result<bool> + Send + Sync>;
/// Whether the change from the first version to the second calls for a reconcile.
pub(crate) type ChangeFilter = Arc<dyn Fn(&Object, &Object) -> bool + Send + Sync>;

/// What all controllers share.
pub(crate) struct OperatorSettings {
    pub name: &'static str,
    /// This replica, as Events and the Lease name it.
    pub identity: String,
    /// What tells this install from others of the operator, and stays when it is installed again.
    pub install: String,
    /// The namespace that the operator runs in.
    pub namespace: String,
    pub states: States,
    /// The Secrets that start-up functions have read, as a `State` may hold their values.
    pub read_at_start_up: Mutex<Redactor>,
    pub reconcile_timeout: Duration,
    pub resync_period: Option<Duration>,
    /// The labels that `--watch-selector` tests. Children inherit them, to stay in the same share.
    pub selector_labels: Vec<String>,
}

pub(crate) struct ControllerSettings {
    /// What tells this controller from the operator's others, in metrics and the log. The registry gives it.
    pub id: String,
    pub kind: Kind,
    /// Whether the operator ships its CRD.
    pub is_own_kind: bool,
    pub has_cleanup: bool,
    /// The finalizer's name, if the author chose one.
    pub finalizer: Option<String>,
    pub readiness: Vec<(Kind, ReadinessCheck)>,
    pub status: StatusShape,
    pub status_on_error: Result<PartialStatus>,
    pub prunes_claims: bool,
    pub never_pruned: Vec<Kind>,
    pub always_pruned: Vec<Kind>,
    /// The kind and the limit of each `Manages`.
    pub managed: Vec<(Kind, Limit)>,
    pub retention: Vec<(Kind, Retention)>,
    pub retry_delays: RetryDelays,
    pub is_ours: Option<Predicate>,
    pub is_paused: Option<Predicate>,
    /// The caches that the parameters read.
    pub views: Vec<View>,
    pub access: Access,
    pub change_filters: Vec<(Kind, ChangeFilter)>,
}

impl ControllerSettings {
    pub fn new(kind: Kind) -> Self {
        Self {
            id: String::new(),
            kind,
            is_own_kind: false,
            has_cleanup: false,
            finalizer: None,
            readiness: Vec::new(),
            status: StatusShape::Untouched,
            status_on_error: Ok(PartialStatus::default()),
            prunes_claims: false,
            never_pruned: Vec::new(),
            always_pruned: Vec::new(),
            managed: Vec::new(),
            retention: Vec::new(),
            retry_delays: RetryDelays::default(),
            is_ours: None,
            is_paused: None,
            views: Vec::new(),
            access: Access::default(),
            change_filters: Vec::new(),
        }
    }

    /// Whether `object` is this controller's, and not paused. It is not if a predicate fails.
    pub fn works_on(&self, object: &Object) -> bool {
        let gives = |predicate: &Option<Predicate>, wanted| {
            predicate
                .as_ref()
                .is_none_or(|predicate| predicate(object).is_ok_and(|answer| answer == wanted))
        };
        gives(&self.is_ours, true) && gives(&self.is_paused, false)
    }

    pub fn manages(&self, is_it: impl Fn(&Kind) -> bool) -> bool {
        self.managed.iter().any(|(kind, _)| is_it(kind))
    }

    pub fn retains(&self, kind: &Kind) -> bool {
        self.retention.iter().any(|(retained, _)| retained == kind)
    }

    pub fn never_prunes(&self, kind: &Kind) -> bool {
        is_among(kind, &self.never_pruned)
    }

    pub fn always_prunes(&self, kind: &Kind) -> bool {
        is_among(kind, &self.always_pruned)
    }

    pub fn holder<'a>(&'a self, operator: &'a OperatorSettings) -> Holder<'a> {
        Holder {
            kind: &self.kind,
            is_own_kind: self.is_own_kind,
            operator: operator.name,
            install: &operator.install,
            is_divided: self.is_ours.is_some(),
            has_cleanup: self.has_cleanup,
            chosen: self.finalizer.as_deref(),
        }
    }

    pub fn reconciled(&self) -> View {
        View::new(self.kind.clone(), Scope::Reconciled)
    }
}

/// Any version of a kind names the same objects.
fn is_among(kind: &Kind, kinds: &[Kind]) -> bool {
    kinds
        .iter()
        .any(|other| other.is(kind.group(), kind.name()))
}
