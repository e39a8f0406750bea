//! How far a reconciled object has got, by all that can be seen of it.
//!
//! Only some kinds say whether they are ready. For the others it follows from their children, and from
//! whether the operator has done anything at all.

use serde_json::Value;

use super::{
    inventory,
    transcript::{Reconcile, ReconcileResult},
};
use crate::{
    cluster::{self, READY_CONDITIONS, Resource, condition},
    diagnostic::counted,
    formats::json::{list, text},
};

/// The fields of a status that hold one word for its state.
const PHASES: [&str; 3] = ["phase", "state", "status"];
const READY_PHASES: [&str; 4] = ["available", "healthy", "ready", "running"];
const FAILED_PHASES: [&str; 2] = ["error", "failed"];
/// These say that the operator's work is done, but not that any pod runs.
const DONE_PHASES: [&str; 5] = ["active", "bound", "completed", "succeeded", "synced"];
/// An object may rightly stay in these, as when it waits for a time.
const DOUBTFUL_PHASES: [&str; 3] = ["degraded", "pending", "unknown"];
/// A type or a reason of a condition that ends like this tells of trouble.
const TROUBLE: [&str; 4] = ["Degraded", "Error", "Failed", "Failure"];

pub enum Standing {
    /// The text says what shows it.
    Ready(String),
    /// The text says why not.
    Unready(String),
    /// Its children are ready, and it says of itself that it is not.
    SaysUnready(String),
    /// The operator has worked on it, but what it left may as well mean a failure. The text says what.
    Unclear(String),
    /// The object is paused, or is not this operator's.
    LeftAlone,
    /// Nothing shows that the operator has looked at it.
    Untouched,
}

impl Standing {
    pub fn why_unready(self) -> Option<String> {
        match self {
            Self::Unready(why) | Self::SaysUnready(why) => Some(why),
            Self::Ready(_) | Self::Unclear(_) | Self::LeftAlone | Self::Untouched => None,
        }
    }
}

/// All that is known of one object.
pub struct Signs<'a> {
    pub resource: &'a Resource,
    pub object: &'a Value,
    /// Whether our runtime gives it `Ready`, which then speaks for its children too.
    pub promises_ready: bool,
    /// What the operator has made for it.
    pub children: Vec<(&'a Resource, &'a Value)>,
    /// Its last reconcile, if the operator keeps a transcript.
    pub last: Option<&'a Reconcile>,
}

impl Signs<'_> {
    pub fn standing(&self) -> Standing {
        let ending = self.last.map(|reconcile| &reconcile.ending);
        match ending.map(|ending| (ending.result, &ending.message)) {
            Some((ReconcileResult::Paused | ReconcileResult::Skipped, _)) => {
                return Standing::LeftAlone;
            }
            Some((ReconcileResult::Failed | ReconcileResult::Terminal, message)) => {
                return Standing::Unready(message.clone());
            }
            Some((ReconcileResult::Waiting, what)) => {
                let why = self
                    .own_objection()
                    .unwrap_or_else(|| format!("it waits for {what}"));
                return Standing::Unready(why);
            }
            Some((ReconcileResult::Done, _)) | None => {}
        }
        if cluster::is_deleting(self.object) {
            return Standing::Unready("it is being deleted".to_owned());
        }
        if self.promises_ready {
            return match self.own_objection() {
                Some(why) => Standing::Unready(why),
                None if condition(self.object, "Ready").is_null() => {
                    Standing::Unready("it has no Ready condition".to_owned())
                }
                None => Standing::Ready("Ready is True".to_owned()),
            };
        }
        if let Some(why) = self
            .children
            .iter()
            .find_map(|(resource, child)| why_child_is_unready(resource, child))
        {
            return Standing::Unready(why);
        }
        if let Some(why) = self.own_objection() {
            return Standing::SaysUnready(why);
        }
        if let Some(doubt) = self.doubt() {
            return Standing::Unclear(doubt);
        }
        let made = (!self.children.is_empty()).then(|| {
            format!(
                "it has {}, and none is unready",
                counted(self.children.len(), "object")
            )
        });
        let seen = [
            claim_of_readiness(self.object),
            made,
            ending.map(|_| "its reconcile has succeeded".to_owned()),
            self.is_written()
                .then(|| "the operator has written to it".to_owned()),
        ];
        seen.into_iter()
            .flatten()
            .next()
            .map_or(Standing::Untouched, Standing::Ready)
    }

    /// What the object's own status says against its being ready.
    fn own_objection(&self) -> Option<String> {
        let Resource { group, kind, .. } = self.resource;
        // Silence counts only where a status is promised, as many kinds have one that is never written.
        let verdict = cluster::readiness(group, kind, self.promises_ready, self.object);
        let available = condition(self.object, "Available");
        let is_undecided = !self.promises_ready && available["status"] == "Unknown";
        verdict
            .why_not_ready()
            .or_else(|| cluster::outdated_readiness(self.object))
            .or_else(|| {
                is_undecided
                    .then(|| format!("Available is Unknown: {}", text(&available["message"])))
            })
            .or_else(|| phase_among(self.object, &FAILED_PHASES).filter(|_| !self.promises_ready))
            .or_else(|| {
                let says_no = !self.promises_ready && self.object["status"]["ready"] == false;
                says_no.then(|| ".status.ready is false".to_owned())
            })
    }

    /// Returns why the object cannot be taken for ready, though nothing says that it is not.
    fn doubt(&self) -> Option<String> {
        if self.last.is_some() || claim_of_readiness(self.object).is_some() {
            return None;
        }
        let status = &self.object["status"];
        let conditions = list(&status["conditions"]);
        let quoted = |entry: &Value| {
            let [type_, state, reason] =
                ["type", "status", "reason"].map(|field| text(&entry[field]));
            format!("{type_} is {state}, with the reason {reason:?}")
        };
        let trouble = conditions
            .iter()
            .find(|entry| tells_of_trouble(entry))
            .map(quoted);
        let trouble = trouble.or_else(|| phase_among(self.object, &DOUBTFUL_PHASES));
        let is_done = phase_among(self.object, &DONE_PHASES).is_some()
            || conditions.iter().any(|entry| entry["status"] == "True");
        if trouble.is_some() || is_done || !self.children.is_empty() {
            return trouble;
        }
        // All that is left as evidence is that the operator has written to the object.
        let only_holds = self.is_written()
            && !self.has_status()
            && self.operators_entries().all(sets_only_finalizers);
        phase_that(self.object, |phase| !phase.is_empty())
            .or_else(|| conditions.first().map(quoted))
            .or_else(|| {
                only_holds.then(|| "the operator has only put a finalizer on it".to_owned())
            })
    }

    fn is_written(&self) -> bool {
        self.operators_entries().next().is_some() || self.has_status()
    }

    /// The operator's entries in `managedFields`. Samples are applied as kubectl does, so that is any other.
    fn operators_entries(&self) -> impl Iterator<Item = &Value> {
        inventory::authors_of(self.object).filter(|entry| entry["manager"] != "kubectl")
    }

    /// Whether the operator has written its status subresource. Kubernetes writes that of its own kinds.
    fn has_status(&self) -> bool {
        let mut entries = list(&self.object["metadata"]["managedFields"]).iter();
        inventory::is_custom(self.resource) && entries.any(|entry| entry["subresource"] == "status")
    }
}

fn sets_only_finalizers(entry: &Value) -> bool {
    let has_one_field = |fields: &Value| fields.as_object().is_some_and(|fields| fields.len() == 1);
    let metadata = &entry["fieldsV1"]["f:metadata"];
    has_one_field(&entry["fieldsV1"])
        && has_one_field(metadata)
        && metadata["f:finalizers"].is_object()
}

fn tells_of_trouble(condition: &Value) -> bool {
    let is_trouble = |field: &str| {
        let word = text(&condition[field]);
        !word.starts_with("No") && TROUBLE.iter().any(|ending| word.ends_with(ending))
    };
    if is_trouble("type") {
        condition["status"] == "True"
    } else {
        is_trouble("reason")
    }
}

/// A custom kind may have no controller here, and a claim may wait for a pod, so neither is judged.
fn why_child_is_unready(resource: &Resource, child: &Value) -> Option<String> {
    let why = if cluster::is_deleting(child) {
        "it is being deleted".to_owned()
    } else if inventory::is_custom(resource) || resource.kind == "PersistentVolumeClaim" {
        return None;
    } else {
        cluster::readiness(&resource.group, &resource.kind, resource.has_status, child)
            .why_not_ready()?
    };
    Some(format!("{} {}: {why}", resource.kind, cluster::name(child)))
}

/// Returns what in the status of `object` says that it works.
pub fn claim_of_readiness(object: &Value) -> Option<String> {
    let mut types = READY_CONDITIONS.iter();
    let type_ = types.find(|type_| condition(object, type_)["status"] == "True");
    type_
        .map(|type_| format!("{type_} is True"))
        .or_else(|| phase_among(object, &READY_PHASES))
        .or_else(|| (object["status"]["ready"] == true).then(|| ".status.ready is true".to_owned()))
}

fn phase_among(object: &Value, words: &[&str]) -> Option<String> {
    phase_that(object, |phase| words.contains(&&*phase.to_lowercase()))
}

fn phase_that(object: &Value, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    PHASES.iter().find_map(|field| {
        let phase = text(&object["status"][field]);
        is_wanted(phase).then(|| format!(".status.{field} is {phase}"))
    })
}

#[cfg(test)]
mod tests;
