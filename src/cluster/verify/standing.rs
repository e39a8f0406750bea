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
    cluster::{self, Resource, condition},
    diagnostic::counted,
    formats::json::{list, text},
};

/// The conditions by which a kind says whether it works.
const READY_CONDITIONS: [&str; 2] = ["Ready", "Available"];
/// The fields of a status that hold one word for its state.
const PHASES: [&str; 3] = ["phase", "state", "status"];
const READY_PHASES: [&str; 4] = ["available", "healthy", "ready", "running"];
const FAILED_PHASES: [&str; 2] = ["error", "failed"];

pub enum Standing {
    /// The text says what shows it.
    Ready(String),
    /// The text says why not.
    Unready(String),
    /// Its children are ready, and it says of itself that it is not.
    SaysUnready(String),
    /// The object is paused, or is not this operator's.
    LeftAlone,
    /// Nothing shows that the operator has looked at it.
    Untouched,
}

impl Standing {
    pub fn why_unready(self) -> Option<String> {
        match self {
            Self::Unready(why) | Self::SaysUnready(why) => Some(why),
            Self::Ready(_) | Self::LeftAlone | Self::Untouched => None,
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
            .or_else(|| {
                is_undecided
                    .then(|| format!("Available is Unknown: {}", text(&available["message"])))
            })
            .or_else(|| phase_among(self.object, &FAILED_PHASES).filter(|_| !self.promises_ready))
    }

    /// Samples are applied as kubectl does, so any other manager is the operator.
    fn is_written(&self) -> bool {
        let mut authors = inventory::authors_of(self.object);
        let mut entries = list(&self.object["metadata"]["managedFields"]).iter();
        authors.any(|entry| entry["manager"] != "kubectl")
            || inventory::is_custom(self.resource)
                && entries.any(|entry| entry["subresource"] == "status")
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
    PHASES.iter().find_map(|field| {
        let phase = text(&object["status"][field]);
        words
            .contains(&&*phase.to_lowercase())
            .then(|| format!(".status.{field} is {phase}"))
    })
}
