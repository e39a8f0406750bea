//! Builds the status to store, by kstatus conventions and within what the schema allows.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Map, Value, json};

use super::{
    drift::{drop_nulls, same},
    verdict::{Progress, Verdict},
};

/// Which parts of a kind's status the runtime may write.
pub(crate) enum StatusShape {
    /// The kind has no status subresource, or is somebody else's.
    Untouched,
    /// Somebody else's kind, whose status the author asked to merge into.
    Foreign,
    Own {
        observed_generation: bool,
        /// The fields of one condition, if the status has conditions.
        condition_fields: Option<Vec<String>>,
    },
}

/// The author's part of a status.
pub(super) enum Authored {
    /// All of it: a field that is absent here is removed.
    Whole(Map<String, Value>),
    /// Some fields, or none. The others keep their values.
    Partial(Value),
}

impl StatusShape {
    pub fn of(crd: &CustomResourceDefinition) -> Self {
        let version = serde_json::to_value(crd.spec.versions.first()).unwrap_or_default();
        if version["subresources"]["status"].is_null() {
            return Self::Untouched;
        }
        let fields = &version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
        let condition = fields["conditions"]["items"]["properties"].as_object();
        let condition = condition.filter(|it| it.contains_key("type") && it.contains_key("status"));
        Self::Own {
            observed_generation: fields["observedGeneration"]["type"] == "integer",
            condition_fields: condition.map(|fields| fields.keys().cloned().collect()),
        }
    }

    pub fn is_written(&self) -> bool {
        !matches!(self, Self::Untouched)
    }

    pub(super) fn has_conditions(&self) -> bool {
        self.condition_fields().is_some()
    }

    /// Whether no reconcile of `object` has ever finished, as far as its status can tell.
    pub(super) fn is_unwritten(&self, object: &Value) -> bool {
        self.has_conditions() && object["status"]["conditions"][0].is_null()
    }

    fn condition_fields(&self) -> Option<&[String]> {
        match self {
            Self::Own {
                condition_fields, ..
            } => condition_fields.as_deref(),
            _ => None,
        }
    }

    /// The merge patch that brings the status of `object` up to date, if it needs one.
    pub(super) fn patch(
        &self,
        object: &Value,
        authored: Authored,
        verdict: &Verdict,
    ) -> Option<Value> {
        let live = object["status"].as_object().cloned().unwrap_or_default();
        let live = Value::Object(live);
        let (mut status, mut fields) = match (self, authored) {
            (Self::Untouched, _) => return None,
            (Self::Own { .. }, Authored::Whole(fields)) => (json!({}), Value::Object(fields)),
            (_, Authored::Whole(fields)) => (live.clone(), Value::Object(fields)),
            (_, Authored::Partial(fields)) => (live.clone(), fields),
        };
        drop_nulls(&mut fields);
        if fields.is_object() {
            json_patch::merge(&mut status, &fields);
        }

        let generation = &object["metadata"]["generation"];
        if let Self::Own {
            observed_generation: true,
            ..
        } = self
        {
            status["observedGeneration"] = generation.clone();
        }
        if let Some(allowed) = self.condition_fields() {
            let updates = list(&fields["conditions"]).to_vec();
            let live = list(&live["conditions"]);
            status["conditions"] = conditions(live, updates, verdict, generation, allowed).into();
        }
        (!same(&status, &live)).then(|| json!({"status": difference(&live, status)}))
    }
}

/// `live` with the author's and the runtime's conditions set, and other writers' kept.
fn conditions(
    live: &[Value],
    mut updates: Vec<Value>,
    verdict: &Verdict,
    generation: &Value,
    allowed: &[String],
) -> Vec<Value> {
    let abnormal = |it: &Value| it["type"] == "Reconciling" || it["type"] == "Stalled";
    updates.retain(|condition| !abnormal(condition) && condition["type"] != "Ready");
    let ours = |type_, holds| {
        json!(crate::condition(
            type_,
            holds,
            verdict.reason,
            &verdict.message
        ))
    };
    updates.push(ours("Ready", verdict.progress == Progress::Ready));
    // kstatus takes these two for false when they are absent.
    match verdict.progress {
        Progress::Ready => {}
        Progress::Waiting | Progress::Retrying => updates.push(ours("Reconciling", true)),
        Progress::Stalled => updates.push(ours("Stalled", true)),
    }

    let mut conditions = live.to_vec();
    conditions.retain(|it| !abnormal(it) || updates.iter().any(|new| new["type"] == it["type"]));
    for update in updates {
        let Value::Object(mut update) = update else {
            continue;
        };
        let mut existing = conditions.iter_mut();
        let old = existing.find(|it| it.get("type") == update.get("type"));
        update.insert("observedGeneration".to_owned(), generation.clone());
        if let Some(old) = &old
            && old.get("status") == update.get("status")
            && let Some(since) = old.get("lastTransitionTime")
        {
            update.insert("lastTransitionTime".to_owned(), since.clone());
        }
        update.retain(|field, _| allowed.contains(field));
        match old {
            Some(old) => *old = update.into(),
            None => conditions.push(update.into()),
        }
    }
    conditions
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `new` as a merge patch on `old`: itself, with a null for each field that has gone.
fn difference(old: &Value, mut new: Value) -> Value {
    if let (Some(old), Some(new)) = (old.as_object(), new.as_object_mut()) {
        for (name, old) in old {
            let field = new.entry(name).or_insert(Value::Null);
            *field = difference(old, field.take());
        }
    }
    new
}
