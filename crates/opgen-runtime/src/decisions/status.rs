//! Builds the status to store, by kstatus conventions and within what the schema allows.

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    jiff::Timestamp,
};
use serde_json::{Map, Value, json};

use super::summary::{Phase, Summary};
use crate::{
    json::{drop_nulls, items, same},
    outcome::condition_at,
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
pub(crate) enum Authored {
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

    pub fn has_conditions(&self) -> bool {
        self.condition_fields().is_some()
    }

    /// Whether no reconcile of `object` has ever finished, as far as its status can tell.
    pub fn is_unwritten(&self, object: &Value) -> bool {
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
    pub fn patch(
        &self,
        object: &Value,
        authored: Authored,
        summary: &Summary,
        now: Timestamp,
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
            let updates = with_ready(items(&fields["conditions"]), summary, now);
            let live = items(&live["conditions"]);
            status["conditions"] = merged(live, updates, generation, allowed).into();
        }
        (!same(&status, &live)).then(|| json!({"status": difference(&live, status)}))
    }
}

/// kstatus takes these two for false when they are absent.
fn is_abnormal(condition: &Value) -> bool {
    condition["type"] == "Reconciling" || condition["type"] == "Stalled"
}

/// The author's conditions, and the runtime's in place of any of the same types.
fn with_ready(authored: &[Value], summary: &Summary, now: Timestamp) -> Vec<Value> {
    let mut conditions = authored.to_vec();
    conditions.retain(|condition| !is_abnormal(condition) && condition["type"] != "Ready");
    let (reason, message) = (summary.reason, &summary.message);
    let mut add = |type_, holds| {
        conditions.push(json!(condition_at(now, type_, holds, reason, message)));
    };
    add("Ready", summary.phase == Phase::Ready);
    match summary.phase {
        Phase::Ready => {}
        Phase::Waiting | Phase::Retrying => add("Reconciling", true),
        Phase::Stalled => add("Stalled", true),
    }
    conditions
}

/// `live` with `updates` set, and other writers' conditions kept.
fn merged(
    live: &[Value],
    updates: Vec<Value>,
    generation: &Value,
    allowed: &[String],
) -> Vec<Value> {
    let mut conditions = live.to_vec();
    conditions.retain(|it| !is_abnormal(it) || updates.iter().any(|new| new["type"] == it["type"]));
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

#[cfg(test)]
mod tests;
