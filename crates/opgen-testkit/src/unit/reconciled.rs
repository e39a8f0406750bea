use std::{fmt, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::core::object::HasStatus;
use opgen_common::{json::text, stored};
use opgen_runtime::{KubeObject, unit_testing::Record};
use serde_json::{Value, from_value, json};

use crate::Result;

/// What one reconcile or cleanup of a `K` did.
///
/// It prints as YAML that has no times, uids or hashes, and so suits a snapshot test. The values of Secrets
/// are in it.
pub struct Reconciled<K> {
    object: Option<K>,
    record: Record,
    events: Vec<Event>,
    error: Option<ReconcileError>,
}

/// One that was published about the object. That of a lasting wait comes later, and so is not among them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// `Normal` or `Warning`.
    pub type_: String,
    /// Such as `Pruned`.
    pub reason: String,
    /// The message.
    pub note: String,
}

/// Why a reconcile failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReconcileError {
    /// That of the `Ready` condition, such as `Forbidden`, `Panic` or your own.
    pub reason: String,
    /// With the values of Secrets blanked out.
    pub message: String,
    /// Whether only a change makes it run again.
    pub is_terminal: bool,
}

impl<K: KubeObject> Reconciled<K> {
    pub(super) fn new(record: Record) -> Result<Self> {
        let events = record.events.iter().map(|event| {
            let [type_, reason, note] =
                ["type", "reason", "note"].map(|field| text(&event[field]).to_owned());
            Event {
                type_,
                reason,
                note,
            }
        });
        let error = record.error.clone();
        Ok(Self {
            object: from_value(record.object.clone())?,
            events: events.collect(),
            error: error.map(|(reason, message, is_terminal)| ReconcileError {
                reason,
                message,
                is_terminal,
            }),
            record,
        })
    }

    /// As it is afterwards. `None` once its cleanup has let it go.
    pub fn object(&self) -> Option<&K> {
        self.object.as_ref()
    }

    /// Its status afterwards.
    pub fn status(&self) -> Option<&K::Status>
    where
        K: HasStatus,
    {
        self.object()?.status()
    }

    /// One of its conditions afterwards.
    pub fn condition(&self, type_: &str) -> Option<Condition> {
        let conditions = self.record.object["status"]["conditions"].as_array()?;
        from_value(
            conditions
                .iter()
                .find(|condition| condition["type"] == type_)?
                .clone(),
        )
        .ok()
    }

    /// Whether its `Ready` condition is true.
    pub fn is_ready(&self) -> bool {
        self.condition("Ready")
            .is_some_and(|ready| ready.status == "True")
    }

    /// The children that it created or changed. One that was as it should be is not among them.
    pub fn applied<C: KubeObject>(&self) -> Result<Vec<C>> {
        self.written("applied")
    }

    /// The objects that it edited or scaled, as they then were.
    pub fn edited<C: KubeObject>(&self) -> Result<Vec<C>> {
        self.written("edited")
    }

    /// Those that it deleted itself, or to replace them.
    pub fn deleted<C: KubeObject>(&self) -> Result<Vec<C>> {
        self.written("deleted")
    }

    /// The children that went because it no longer asks for them.
    pub fn pruned<C: KubeObject>(&self) -> Result<Vec<C>> {
        self.written("pruned")
    }

    /// The pods that it evicted.
    pub fn evicted<C: KubeObject>(&self) -> Result<Vec<C>> {
        self.written("evicted")
    }

    /// All of those in order, each like `applied Deployment default/web`.
    pub fn writes(&self) -> Vec<String> {
        Vec::from_iter(
            self.record
                .writes
                .iter()
                .map(|(verb, object)| line(verb, object)),
        )
    }

    /// What it ran through `Exec`, each with the pod's name.
    pub fn commands(&self) -> &[(String, Vec<String>)] {
        &self.record.commands
    }

    /// The author's and the runtime's, in order.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// What it stopped early for.
    pub fn waiting_for(&self) -> Option<&str> {
        self.record.waiting_for.as_deref()
    }

    /// `None` if it did not fail.
    pub fn error(&self) -> Option<&ReconcileError> {
        self.error.as_ref()
    }

    /// When it runs again though nothing changes: as it asked, or after its backoff.
    pub fn requeue_after(&self) -> Option<Duration> {
        self.record.requeue_after
    }

    fn written<C: KubeObject>(&self, verb: &str) -> Result<Vec<C>> {
        let is_it = |object: &Value| {
            object["kind"] == *C::kind(&()) && object["apiVersion"] == *C::api_version(&())
        };
        let writes = self
            .record
            .writes
            .iter()
            .filter(|(its_verb, object)| *its_verb == verb && is_it(object));
        Ok(from_value(
            writes.map(|(_, object)| object.clone()).collect(),
        )?)
    }
}

impl<K> fmt::Display for Reconciled<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let record = &self.record;
        let writes = record.writes.iter().map(|(verb, object)| match *verb {
            "applied" | "edited" => json!({line(verb, object): object}),
            _ => json!(line(verb, object)),
        });
        let events = self.events.iter();
        let mut all = json!({
            "commands": record.commands,
            "error": self.error.as_ref().map(|error| format!("{}: {}", error.reason, error.message)),
            "events": Vec::from_iter(events.map(|event| format!("{} {}: {}", event.type_, event.reason, event.note))),
            "requeueAfter": record.requeue_after.map(|delay| format!("{delay:?}")),
            "status": record.object["status"],
            "waitingFor": record.waiting_for,
            "writes": Vec::from_iter(writes),
        });
        if let Value::Object(parts) = &mut all {
            parts.retain(|_, part| !part.is_null() && *part != json!([]));
        }
        steady(&mut all, "");
        formatter.write_str(&opgen_common::yaml::to_string(&all).map_err(|_| fmt::Error)?)
    }
}

impl<K> fmt::Debug for Reconciled<K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Takes out what says nothing of the reconciler. `value` is in the field `parent`.
fn steady(value: &mut Value, parent: &str) {
    let noise: &[&str] = match parent {
        "metadata" => &[
            "creationTimestamp",
            "generation",
            "ownerReferences",
            "resourceVersion",
            "uid",
        ],
        "annotations" => &[stored::APPLIED_HASH, stored::CREATED_ONCE, stored::OWNER],
        "labels" => &[stored::OWNER_UID],
        "conditions" => &["lastTransitionTime"],
        _ => &[],
    };
    match value {
        Value::Object(fields) => {
            fields
                .iter_mut()
                .for_each(|(name, field)| steady(field, name));
            fields.retain(|name, field| {
                !noise.contains(&&**name) && (name != "annotations" || *field != json!({}))
            });
        }
        Value::Array(items) => items.iter_mut().for_each(|item| steady(item, parent)),
        _ => {}
    }
}

fn line(verb: &str, object: &Value) -> String {
    let kind = text(&object["kind"]);
    let metadata = &object["metadata"];
    match [&metadata["namespace"], &metadata["name"]].map(text) {
        ["", name] => format!("{verb} {kind} {name}"),
        [namespace, name] => format!("{verb} {kind} {namespace}/{name}"),
    }
}
