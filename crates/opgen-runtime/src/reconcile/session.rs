//! What the handles of one reconcile share, and what it has learnt so far.

use std::{borrow::Cow, collections::HashMap, sync::Arc, time::Duration};

use opgen_common::json::list;
use parking_lot::{Mutex, MutexGuard};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    conclusion::Conclusion,
    evidence::{Evidence, Fetched},
    failures::{Attempt, Failures},
    memory::Memory,
    settings::{ControllerSettings, OperatorSettings},
};
use crate::{
    cluster::seam::{Cluster, Query, View},
    decisions::{
        pruning::{ChildrenInUse, Seen},
        readiness::Readiness,
        staleness::note_own_write,
    },
    model::{
        error::Result,
        kind::Kind,
        object::{Key, Object},
        outcome::Outcome,
    },
    telemetry::redact::Redactor,
};

pub struct Session {
    pub(crate) operator: Arc<OperatorSettings>,
    pub(super) controller: Arc<ControllerSettings>,
    pub(crate) cluster: Arc<dyn Cluster>,
    /// The object as the reconcile found it.
    pub(super) owner: Arc<Object>,
    pub(super) owner_value: Value,
    record: Mutex<Record>,
}

pub(super) struct Record {
    pub memory: Memory,
    /// The owner after this reconcile's own writes.
    pub latest_owner: Arc<Object>,
    /// The owner as it was read, with only this reconcile's writes on top. There is none before the first.
    baseline: Option<Value>,
    pub evidence: Evidence,
    pub children: ChildrenInUse,
    pub failures: Failures,
    /// What the reconciler returned, if the reconcile failed nonetheless.
    pub returned: Option<Outcome<Value>>,
    /// The hash of each child that this reconcile has applied, by qualified plural.
    pub applied_hashes: HashMap<(String, Key), String>,
    /// The children that have been judged. That means parsing them, and the author and the summary both ask.
    pub readiness: Vec<(Arc<Object>, Readiness)>,
    /// When to look again at each claim that may wait for its first pod, and had no Event that says so.
    pub claim_delays: Vec<Duration>,
    pub field_conflict: Option<FieldConflict>,
    pub redactor: Redactor,
    /// The optional kinds that this reconcile was given no handle for.
    pub absent_kinds: Vec<Kind>,
    pub conclusion: Conclusion,
}

/// A repair that was put off.
pub(super) struct FieldConflict {
    pub message: String,
    pub retry_after: Duration,
}

impl Session {
    pub(crate) fn new(
        operator: Arc<OperatorSettings>,
        controller: Arc<ControllerSettings>,
        cluster: Arc<dyn Cluster>,
        owner: Arc<Object>,
        memory: Memory,
    ) -> Self {
        let mut redactor = Redactor::default();
        redactor.learn_from(&operator.read_at_start_up.lock());
        redactor.learn(&controller.kind, || owner.value());
        redactor.learn_name(&owner.key.name);
        redactor.learn_name(&owner.key.namespace);
        let owner_value = owner.value();
        // The owner is confirmed before a create so that a child which its deletion has just removed does not
        // come back. A new object has had no child yet, so it is spared that request.
        let is_new = memory.is_empty() && controller.status.is_unwritten(&owner_value);
        let evidence = Evidence {
            owner_existed_at: is_new.then_some(0),
            ..Evidence::default()
        };
        Self {
            record: Mutex::new(Record {
                memory,
                latest_owner: owner.clone(),
                baseline: None,
                evidence,
                children: ChildrenInUse::default(),
                failures: Failures::default(),
                returned: None,
                applied_hashes: HashMap::new(),
                readiness: Vec::new(),
                claim_delays: Vec::new(),
                field_conflict: None,
                redactor,
                absent_kinds: Vec::new(),
                conclusion: Conclusion::default(),
            }),
            owner_value,
            operator,
            controller,
            cluster,
            owner,
        }
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    /// What the server has of the owner, unless somebody else has written to it.
    pub(super) fn baseline(&self) -> Cow<'_, Value> {
        let changed = self.record().baseline.clone();
        changed.map_or(Cow::Borrowed(&self.owner_value), Cow::Owned)
    }

    pub(super) fn note_write_to_owner(&self, before: &Value, after: &Value) {
        let baseline = &mut self.record().baseline;
        let baseline = baseline.get_or_insert_with(|| self.owner_value.clone());
        note_own_write(baseline, before, after);
    }

    /// Whether the reconcile has left the object waiting, failed or not ready.
    pub(crate) fn has_ended_unready(&self) -> bool {
        let conclusion = &self.record().conclusion;
        conclusion.is_unready || conclusion.state.is_unfinished()
    }

    /// What the next reconcile of this object should know.
    pub(crate) fn take_memory(&self) -> Memory {
        std::mem::replace(&mut self.record().memory, Memory::new(&self.owner))
    }

    /// How it ended, and the Secrets and names that it came across.
    pub(crate) fn take_conclusion(&self) -> (Conclusion, Redactor) {
        let record = &mut *self.record();
        (
            std::mem::take(&mut record.conclusion),
            record.redactor.clone(),
        )
    }

    /// Extends or ends the run of reconciles whose deletes were overtaken by changes.
    pub(super) fn count_outdated_run(&self) {
        let mut record = self.record();
        record.memory.outdated_runs = match record.evidence.was_overtaken {
            // Only an unbroken run of changes to the owner's metadata lets a delete go ahead.
            true if record.evidence.has_outdated_input => 1,
            true => record.memory.outdated_runs.saturating_add(1),
            false => 0,
        };
    }

    /// Whether `kind` is installed. Once it was not, it counts as absent for the rest of the reconcile.
    pub(crate) fn finds_served(&self, kind: &Kind) -> Result<bool> {
        let absent = &mut self.record().absent_kinds;
        if !self.cluster.serves(kind)? {
            absent.push(kind.clone());
        }
        Ok(!absent.contains(kind))
    }

    /// Passes `result` on, and keeps an error for the report in case the author does not.
    pub(crate) fn note_attempt<T>(
        &self,
        attempt: Attempt,
        kind: &Kind,
        key: &Key,
        mut result: Result<T>,
    ) -> Result<T> {
        self.record()
            .failures
            .note(attempt, kind, key, result.as_mut().err());
        result
    }

    /// Notes that the runtime has itself made this version of a child that the reconcile asked for.
    pub(super) fn note_written_child(&self, kind: &Kind, child: Arc<Object>) {
        let record = &mut *self.record();
        record.evidence.fresh.push(child.clone());
        if record.children.get(kind, &child.key).is_some() {
            record
                .children
                .set(kind, child.key.clone(), Seen::Present(child));
        }
    }

    /// Notes what `Reads` or `Follows` returned, which is confirmed before anything is deleted.
    pub(crate) fn note_fetched(&self, kind: &Kind, key: &Key, found: Option<Arc<Object>>) {
        let evidence = &mut self.record().evidence;
        evidence
            .fetched
            .retain(|earlier| earlier.key != *key || earlier.kind != *kind);
        evidence.fetched.push(Fetched {
            kind: kind.clone(),
            key: key.clone(),
            found,
        });
        evidence.confirmed_at = None;
    }

    /// The owner's namespace, which is empty if it is cluster-scoped.
    pub(crate) fn namespace(&self) -> &Arc<str> {
        &self.owner.key.namespace
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.record().redactor.redact(text)
    }

    /// Redacts the new messages of `status`. One that is already stored may be another writer's, and stays.
    pub(super) fn redact_status(&self, status: &mut Value) {
        let stored = &self.owner_value["status"];
        self.record().redactor.redact_new_messages(status, stored);
    }

    /// Every handle reports what it reads: a Secret's values are then redacted, and a child is kept.
    pub(crate) fn note_read(&self, kind: &Kind, object: &Object) {
        let mut record = self.record();
        record.redactor.learn(kind, || object.value());
        record.redactor.learn_name(&object.key.name);
        if object.is_owned_by(&self.owner) {
            record.children.keep(kind, &object.key);
        }
    }

    /// Notes what a `Watches` returned for `query`, which is confirmed before a child is deleted.
    pub(crate) fn note_watched(&self, view: &View, query: Query, found: &[Arc<Object>]) {
        let evidence = &mut self.record().evidence;
        evidence.watched.push((view.clone(), query, found.to_vec()));
        evidence.confirmed_at = None;
    }

    pub(crate) fn decode_owner<K: DeserializeOwned>(&self) -> Result<K> {
        self.owner.decode_reconciled()
    }

    /// Whether the owner had that finalizer when it was read.
    pub(super) fn holds(&self, finalizer: &str) -> bool {
        let mut finalizers = list(&self.owner_value["metadata"]["finalizers"]).iter();
        finalizers.any(|held| held == finalizer)
    }
}
