//! Builds the status to store, by kstatus conventions and within what the schema allows.

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    jiff::Timestamp,
};
use kube::core::Status;
use opgen_common::json::{drop_nulls, list, same};
use serde_json::{Map, Value, json};

use super::{
    condition_schema::ConditionSchema,
    summary::{Phase, Summary},
};
use crate::model::{kind::Kind, outcome::condition_at};

/// Which parts of a kind's status the runtime may write.
pub(crate) enum StatusShape {
    /// The kind has no status subresource, or is somebody else's.
    Untouched,
    /// Somebody else's kind, whose status the author asked to merge into.
    Foreign,
    Own {
        observed_generation: bool,
        conditions: Option<ConditionSchema>,
    },
}

/// The author's part of a status.
#[derive(Clone)]
pub(crate) enum Authored {
    /// All of it: a field that is absent here is removed.
    Whole(Map<String, Value>),
    /// Some fields, or none. The others keep their values.
    Partial(Value),
}

/// The runtime's part of a status.
#[derive(Clone, Copy, Default)]
pub(crate) struct Report<'a> {
    /// `None` leaves `Ready` and `observedGeneration` as they are.
    pub summary: Option<&'a Summary>,
    /// The types of the conditions to take off.
    pub removed: &'a [String],
}

impl Authored {
    /// Drops the conditions that merely repeat the status `read`, where this reconcile has
    /// `written` newer ones since.
    pub fn without_outdated_copies(mut self, read: &Value, written: &Value) -> Self {
        let conditions = match &mut self {
            Self::Whole(fields) => fields.get_mut("conditions"),
            Self::Partial(fields) => fields.get_mut("conditions"),
        };
        if let Some(Value::Array(conditions)) = conditions {
            conditions.retain(|condition| {
                let stored = condition_of(read, &condition["type"]);
                !is_copy(condition, stored) || stored == condition_of(written, &condition["type"])
            });
        }
        self
    }
}

/// The `Ready` of an author's status, if it is not true and is no copy of one of the `stored` ones.
pub(crate) fn own_unready(status: &Value, stored: [&Value; 2]) -> Option<Value> {
    let type_ = json!("Ready");
    let is_own = |condition: &&Value| {
        !stored
            .iter()
            .any(|old| is_copy(condition, condition_of(old, &type_)))
    };
    let mut conditions = list(&status["conditions"]).iter().filter(is_own);
    let found =
        conditions.rfind(|condition| condition["type"] == type_ && condition["status"] != "True");
    found.cloned()
}

/// Null if the status has none.
pub(crate) fn condition_of<'a>(status: &'a Value, type_: &Value) -> &'a Value {
    let mut conditions = list(&status["conditions"]).iter();
    conditions
        .find(|condition| condition["type"] == *type_)
        .unwrap_or(&Value::Null)
}

/// One that [`condition`](crate::condition) has just made has no `observedGeneration`.
fn is_copy(condition: &Value, stored: &Value) -> bool {
    let agree = |field: &&str| match &stored[field] {
        // The author's type may fill in what the schema or the writer left out.
        Value::Null => true,
        value => condition[field] == *value || condition[field].is_null() && value == "",
    };
    let has_generation = |condition: &Value| !condition["observedGeneration"].is_null();
    !stored.is_null()
        && ["status", "reason", "message", "lastTransitionTime"]
            .iter()
            .all(agree)
        && (has_generation(condition) || !has_generation(stored))
}

/// Whether `condition` is handed back just as `status` has it. It then says nothing of a newer generation.
fn is_unchanged_copy(condition: &Value, status: &Value) -> bool {
    let stored = condition_of(status, &condition["type"]);
    let mut fields = condition.as_object().into_iter().flatten();
    // The author's type may fill in a text or a time that the writer left out, but no generation.
    let is_as_stored = |(name, value): (&String, &Value)| {
        stored[name] == *value
            || stored[name].is_null() && (value == "" || name == "lastTransitionTime")
    };
    is_copy(condition, stored) && fields.all(is_as_stored)
}

/// Whether the author began with a copy of the `stored` status, as it has all that only the runtime writes.
pub(crate) fn is_changed_copy(status: &Value, stored: &Value) -> bool {
    let ready = json!("Ready");
    status["observedGeneration"] == stored["observedGeneration"]
        && is_copy(condition_of(status, &ready), condition_of(stored, &ready))
}

impl StatusShape {
    pub fn of(crd: &CustomResourceDefinition) -> Self {
        let version = serde_json::to_value(crd.spec.versions.first()).unwrap_or_default();
        if version["subresources"]["status"].is_null() {
            return Self::Untouched;
        }
        let fields = &version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
        Self::Own {
            observed_generation: fields["observedGeneration"]["type"] == "integer",
            conditions: ConditionSchema::new(&fields["conditions"]["items"]),
        }
    }

    pub fn is_written(&self) -> bool {
        !matches!(self, Self::Untouched)
    }

    /// Whether it can hold a `Ready` condition.
    pub fn has_conditions(&self) -> bool {
        self.conditions()
            .is_some_and(|schema| schema.allows_type("Ready"))
    }

    /// Whether no reconcile of `object` has ever finished, as far as its status can tell.
    pub fn is_unwritten(&self, object: &Value) -> bool {
        self.has_conditions() && object["status"]["conditions"][0].is_null()
    }

    fn conditions(&self) -> Option<&ConditionSchema> {
        match self {
            Self::Own { conditions, .. } => conditions.as_ref(),
            _ => None,
        }
    }

    /// What is left to write of a status that was worked out from the object `read`, now that it is
    /// `live`. `None` if that would undo a status that somebody else has written meanwhile.
    pub fn rebased(&self, mut authored: Authored, read: &Value, live: &Value) -> Option<Authored> {
        let old = &read["status"];
        let new = &live["status"];
        if old == new {
            return Some(authored);
        }
        let generation = read["metadata"]["generation"].as_i64();
        let ready = list(&new["conditions"])
            .iter()
            .filter(|condition| condition["type"] == "Ready");
        let reports = [new].into_iter().chain(ready);
        let mut observed = reports.map(|report| report["observedGeneration"].as_i64());
        let is_overtaken = observed.any(|observed| {
            observed > generation && observed <= live["metadata"]["generation"].as_i64()
        });
        match (self, &mut authored) {
            (Self::Own { .. }, _) if is_overtaken => return None,
            (Self::Foreign, Authored::Whole(fields))
                if fields.keys().any(|name| old[name] != new[name]) =>
            {
                return None;
            }
            // An author may hand back every condition that the object had, those of others too.
            (Self::Own { .. }, Authored::Whole(fields)) => {
                if let Some(Value::Array(conditions)) = fields.get_mut("conditions") {
                    conditions.retain(|condition| {
                        condition_of(old, &condition["type"])
                            == condition_of(new, &condition["type"])
                    });
                }
            }
            _ => {}
        }
        Some(authored)
    }

    /// `patch` without what the server refused of its conditions, for a rule such as a pattern that
    /// is not judged here. A condition goes whole if it cannot do without the field.
    pub fn without_refused(&self, mut patch: Value, refusal: &Status) -> Option<Value> {
        let schema = self.conditions().filter(|_| refusal.code == 422)?;
        let before = patch.clone();
        let conditions = patch["status"].get_mut("conditions")?.as_array_mut()?;
        for cause in refusal.details.iter().flat_map(|details| &details.causes) {
            let path = cause.field.strip_prefix("status.").unwrap_or(&cause.field);
            let Some((index, field)) = path
                .strip_prefix("conditions[")
                .and_then(|rest| rest.split_once(']'))
            else {
                continue;
            };
            let condition = conditions.get_mut(index.parse::<usize>().ok()?)?;
            let field = field.trim_start_matches('.');
            let is_needed = schema.requires(field) || ["", "type", "status"].contains(&field);
            match condition.as_object_mut() {
                Some(fields) if !is_needed => drop(fields.remove(field)),
                _ => *condition = Value::Null,
            }
        }
        conditions.retain(|condition| !condition.is_null());
        (patch != before).then_some(patch)
    }

    /// The merge patch that brings the status `live` up to date for `generation`, if it needs one.
    pub fn patch(
        &self,
        live: &Value,
        generation: &Value,
        authored: Authored,
        report: Report,
        now: Timestamp,
    ) -> Option<Value> {
        let live = live.as_object().cloned().unwrap_or_default();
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

        if let Self::Own {
            observed_generation: true,
            ..
        } = self
            && report.summary.is_some()
        {
            status["observedGeneration"] = generation.clone();
        }
        if let Some(schema) = self.conditions() {
            let mut updates = list(&fields["conditions"]).to_vec();
            updates.retain(|update| !is_the_runtimes(update) && !is_unchanged_copy(update, &live));
            let mut stored = list(&live["conditions"]).to_vec();
            if let Some(summary) = report.summary {
                updates.extend(conditions_for(summary, now));
                let is_updated =
                    |condition: &Value| updates.iter().any(|new| new["type"] == condition["type"]);
                stored.retain(|condition| !is_abnormal(condition) || is_updated(condition));
            }
            let conditions = merged(stored, updates, generation, schema);
            if !conditions.is_empty() || status.get("conditions").is_some() {
                status["conditions"] = conditions.into();
            }
        }
        if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
            let is_removed = |condition: &Value| {
                report
                    .removed
                    .iter()
                    .any(|type_| condition["type"] == *type_)
            };
            conditions.retain(|condition| is_the_runtimes(condition) || !is_removed(condition));
        }
        (!same(&status, &live)).then(|| json!({"status": difference(&live, status)}))
    }
}

pub(crate) fn missing_subresource(kind: &Kind) -> String {
    format!(
        "the installed CRD {} has no status subresource, so no status can be written; \
         install the current CRD (`make install`, or upgrade the chart)",
        kind.qualified_plural()
    )
}

/// kstatus takes these two for false when they are absent.
fn is_abnormal(condition: &Value) -> bool {
    condition["type"] == "Reconciling" || condition["type"] == "Stalled"
}

fn is_the_runtimes(condition: &Value) -> bool {
    is_abnormal(condition) || condition["type"] == "Ready"
}

fn conditions_for(summary: &Summary, now: Timestamp) -> Vec<Value> {
    let mut conditions = Vec::new();
    let reason = &summary.reason;
    let message = &summary.message;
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

/// `conditions` with `updates` set, and other writers' kept.
fn merged(
    mut conditions: Vec<Value>,
    updates: Vec<Value>,
    generation: &Value,
    schema: &ConditionSchema,
) -> Vec<Value> {
    for update in updates {
        let Value::Object(mut update) = update else {
            continue;
        };
        let mut existing = conditions.iter_mut();
        let old = existing.find(|condition| condition.get("type") == update.get("type"));
        update.insert("observedGeneration".to_owned(), generation.clone());
        if let Some(old) = &old
            && old.get("status") == update.get("status")
            && let Some(since) = old.get("lastTransitionTime")
        {
            update.insert("lastTransitionTime".to_owned(), since.clone());
        }
        match (schema.fit(&update, old.as_deref()), old) {
            (Some(update), Some(old)) => *old = update,
            (update, _) => conditions.extend(update),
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
