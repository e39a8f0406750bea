//! What the handles of one reconcile share, and what it has learnt so far.

use std::{sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    memory::Memory,
    settings::{ControllerSettings, OperatorSettings},
};
use crate::{
    cluster::seam::Cluster,
    decisions::{pruning::ChildrenInUse, readiness::Readiness},
    error::{Class, Error, Result},
    json::items,
    kind::Kind,
    object::Object,
    redact::Redactor,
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
    pub owner_confirmed: bool,
    pub children: ChildrenInUse,
    /// Judging a child means parsing it, and the author and the summary both ask.
    pub readiness: Vec<(Arc<Object>, Readiness)>,
    pub field_conflict: Option<FieldConflict>,
    pub redactor: Redactor,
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
        redactor.learn(&controller.kind, || owner.value());
        Self {
            record: Mutex::new(Record {
                memory,
                latest_owner: owner.clone(),
                owner_confirmed: false,
                children: ChildrenInUse::default(),
                readiness: Vec::new(),
                field_conflict: None,
                redactor,
            }),
            owner_value: owner.value(),
            operator,
            controller,
            cluster,
            owner,
        }
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    /// What the next reconcile of this object should know.
    pub(crate) fn take_memory(&self) -> Memory {
        std::mem::replace(&mut self.record().memory, Memory::new(&self.owner))
    }

    /// Empty if the owner is cluster-scoped.
    pub(crate) fn namespace(&self) -> &Arc<str> {
        &self.owner.key.namespace
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.record().redactor.redact(text)
    }

    /// Every handle reports what it reads: a Secret's values are then redacted, and a child is kept.
    pub(crate) fn note_read(&self, kind: &Kind, object: &Object) {
        let mut record = self.record();
        record.redactor.learn(kind, || object.value());
        if object.is_owned_by(&self.owner) {
            record.children.keep(kind, &object.key);
        }
    }

    pub(crate) fn decode_owner<K: DeserializeOwned>(&self) -> Result<K> {
        let decoded = self.owner.decode().or_else(|error| {
            // A CRD may let the spec be left out, which kube's types do not.
            let mut object = self.owner_value.as_object().cloned().unwrap_or_default();
            match object.insert("spec".to_owned(), Value::Object(Default::default())) {
                None => serde_json::from_str(&Value::Object(object).to_string()),
                Some(_) => Err(error),
            }
        });
        decoded.map_err(undecodable)
    }

    pub(super) fn finalizers(&self) -> Vec<&str> {
        let finalizers = items(&self.owner_value["metadata"]["finalizers"]).iter();
        finalizers.filter_map(Value::as_str).collect()
    }
}

fn undecodable(error: serde_json::Error) -> Error {
    // The position is in the cache's copy, which nobody else sees.
    let position = format!(" at line {} column {}", error.line(), error.column());
    let cause = error.to_string().replace(&position, "");
    let message = format!("the object does not fit the operator's type: {cause}");
    Error::new(Class::Terminal, "InvalidObject", message)
}
