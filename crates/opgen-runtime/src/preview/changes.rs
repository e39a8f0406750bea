//! Adds up the writes to each object.

use std::{collections::BTreeMap, sync::Arc};

use opgen_common::stored::{APPLIED_HASH, CREATED_ONCE};
use serde_json::{Value, json};

use super::sandbox::journal::{Id, Verb, Write};
use crate::model::{kind::Kind, object::Object};

/// Who made a change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// With its title.
    StartUp(String),
    Reconcile(Id),
}

#[derive(Default)]
pub(crate) struct Changes(pub BTreeMap<Id, PlannedChange>);

pub(crate) struct PlannedChange {
    pub kind: Kind,
    pub source: Source,
    /// How it was deleted, even if it was then made again.
    pub removal: Option<Verb>,
    pub is_child: bool,
    before: Option<Arc<Object>>,
    after: Option<Arc<Object>>,
    /// A new object as the operator sent it, without the server's defaults.
    sent: Value,
    edits_status: bool,
}

impl Changes {
    pub fn of(writes: &[(Source, Write)]) -> Self {
        let mut changes = Self::default();
        let mut writes = Vec::from_iter(writes);
        writes.sort_by_key(|(_, write)| write.at);
        writes
            .iter()
            .for_each(|(source, write)| changes.note(source, write));
        changes
    }

    fn note(&mut self, source: &Source, write: &Write) {
        let change = self.0.entry(write.id()).or_insert_with(|| PlannedChange {
            kind: write.kind.clone(),
            source: source.clone(),
            removal: None,
            is_child: false,
            before: write.before.clone(),
            after: None,
            sent: Value::Null,
            edits_status: false,
        });
        match (&write.before, &write.after) {
            (_, None) => change.removal = Some(write.verb),
            // Its cleanup may edit an object that is on its way out.
            (Some(_), _) if change.removal.is_some() && change.after.is_none() => return,
            (Some(_), _) if write.verb != Verb::Apply => {
                json_patch::merge(&mut change.sent, &write.sent)
            }
            _ => change.sent.clone_from(&write.sent),
        }
        change.after.clone_from(&write.after);
        change.is_child |= write.verb == Verb::Apply;
        change.edits_status |= write.verb == Verb::EditStatus;
    }
}

impl PlannedChange {
    /// Null for a new object.
    pub fn before(&self) -> Value {
        self.before
            .as_ref()
            .map_or(Value::Null, |before| self.comparable(before.value()))
    }

    /// The same, with its status and the runtime's annotations.
    pub fn stored(&self) -> Value {
        self.before.as_deref().map_or(Value::Null, Object::value)
    }

    /// Null for one that is deleted.
    pub fn after(&self) -> Value {
        match (&self.before, &self.after) {
            (_, None) => Value::Null,
            (None, Some(_)) => self.comparable(self.sent.clone()),
            (Some(_), Some(after)) => self.comparable(after.value()),
        }
    }

    /// As [`Self::after`], but a Job that was made and then removed has still run, and is returned as it was sent.
    pub fn after_or_as_run(&self) -> Value {
        if self.before.is_none() && self.kind.is("batch", "Job") {
            self.comparable(self.sent.clone())
        } else {
            self.after()
        }
    }

    /// Without what changes at every write.
    fn comparable(&self, mut object: Value) -> Value {
        let mut noise = json!({
            "apiVersion": self.kind.resource.api_version,
            "kind": self.kind.name(),
            "metadata": {
                "annotations": {APPLIED_HASH: null, CREATED_ONCE: null},
                "creationTimestamp": null,
                "generation": null,
                "resourceVersion": null,
                "uid": null,
            },
        });
        if !self.edits_status {
            noise["status"] = Value::Null;
        }
        json_patch::merge(&mut object, &noise);
        without_empty_annotations(object)
    }
}

pub(super) fn without_empty_annotations(mut object: Value) -> Value {
    if object["metadata"]["annotations"] == json!({}) {
        json_patch::merge(&mut object, &json!({"metadata": {"annotations": null}}));
    }
    object
}

impl std::fmt::Display for Source {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::StartUp(title) => title.fmt(formatter),
            Self::Reconcile(id) => id.fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;
    use crate::model::object::Key;

    #[test]
    fn writes_add_up_in_the_order_in_which_they_were_made() {
        let holding = |text: &str| {
            let object = json!({"metadata": {"name": "a"}, "data": text}).to_string();
            Some(Arc::new(Object::parse(&object, "shop").unwrap()))
        };
        let start = Instant::now();
        let writes = [(2, "b", "ba"), (1, "", "b")].map(|(second, before, after)| {
            let write = Write {
                at: start + Duration::from_secs(second),
                kind: Kind::of::<ConfigMap>(),
                key: Key::new("home", "a"),
                verb: Verb::Edit,
                before: holding(before),
                after: holding(after),
                sent: json!({}),
                is_remembered: true,
            };
            (Source::StartUp(after.to_owned()), write)
        });
        let change = Changes::of(&writes).0.into_values().next().unwrap();
        assert_eq!(
            [&change.before()["data"], &change.after()["data"]],
            ["", "ba"]
        );
    }
}
