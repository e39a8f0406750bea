//! `status`: it follows the conventions, and does not say that an object works before its pods do.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::{
    cluster::{
        self, Outcome, condition,
        verify::{
            harness::Harness,
            inventory::{self, Object},
            notes::Note,
            standing::claim_of_readiness,
        },
    },
    diagnostic::Result,
    formats::json::{list, text},
};

/// The pods are held for at most this long.
const LONGEST_HOLD: Duration = Duration::from_secs(8);

/// What each object said of itself while none of its pods could start.
#[derive(Default)]
pub struct EarlyStatus(BTreeMap<String, Held>);

struct Held {
    /// The title of the workload that had no pod running.
    workload: String,
    /// What in the status said that the object works all the same.
    claim: Option<String>,
}

impl EarlyStatus {
    /// Applies the samples while the stand-in kubelet starts no pod.
    pub fn observe(harness: &mut Harness) -> Result<Self> {
        let mut early = Self::default();
        if harness.inventory.reconciled.is_empty() {
            return Ok(early);
        }
        harness.bed.cluster.hold_pods(true);
        // What is refused now is applied again by `converges`, which reports it.
        harness.apply_samples(Duration::ZERO)?;
        harness.await_rest_for(Duration::from_millis(1500), LONGEST_HOLD)?;
        let objects = harness.objects()?;
        harness.bed.cluster.hold_pods(false);

        for (title, object) in objects
            .iter()
            .filter(|(title, object)| harness.is_judged(title, object))
        {
            let mut children = inventory::descendants(object, &objects).into_iter();
            // If our runtime says `Ready` here, the author has told it not to wait for that workload.
            let is_meant = harness.promises_ready(&object.resource)
                && condition(&object.value, "Ready")["status"] == "True";
            if let Some(workload) = children
                .find(|child| wants_pods(child))
                .filter(|_| !is_meant)
            {
                let held = Held {
                    workload: cluster::title(&workload.value),
                    claim: claim_of_readiness(&object.value),
                };
                early.0.insert(title.clone(), held);
            }
        }
        Ok(early)
    }
}

/// A Job is left out, as its owner may well be called running while it starts.
fn wants_pods(child: &Object) -> bool {
    child.resource.group == "apps" && child.value["spec"]["replicas"].as_i64() > Some(0)
}

pub fn check(harness: &mut Harness, early: &EarlyStatus) -> Outcome {
    let mut failures = Vec::new();
    let mut seen = Vec::new();
    let mut missed = Vec::new();
    for (title, object) in &harness.converged {
        if !harness.is_judged(title, object) || !inventory::is_custom(&object.resource) {
            continue;
        }
        let about = |what: String| format!("{title}: {what}");
        let conditions = list(&object.value["status"]["conditions"]);
        let has_status = object.value["status"]
            .as_object()
            .is_some_and(|status| !status.is_empty());
        failures.extend(conditions.iter().filter_map(invalid_state).map(about));
        let departures = departures_from_conventions(&object.value)
            .into_iter()
            .map(about);
        if harness.promises_ready(&object.resource) {
            failures.extend(departures);
            seen.push(about("it has Ready, for its present generation".to_owned()));
        } else if has_status && harness.bed.target.build().is_none() {
            let departures = Vec::from_iter(departures);
            seen.extend(
                departures
                    .is_empty()
                    .then(|| about("it has Ready, for its present generation".to_owned())),
            );
            missed.extend(departures);
        }
        match (early.0.get(title), claim_of_readiness(&object.value)) {
            (
                Some(Held {
                    workload,
                    claim: Some(claim),
                }),
                _,
            ) => {
                failures.push(about(format!(
                    "{claim}, while no pod of {workload} has started"
                )));
            }
            (
                Some(Held {
                    workload,
                    claim: None,
                }),
                Some(claim),
            ) => {
                seen.push(about(format!(
                    "{claim} only once the pods of {workload} have started"
                )));
            }
            _ => {}
        }
    }
    harness.notes.add_all(Note::Conventions, missed);
    Outcome::of(
        failures,
        seen,
        "no object follows the conventions, or says that it works and has pods to show that",
    )
}

fn invalid_state(condition: &Value) -> Option<String> {
    let type_ = text(&condition["type"]);
    let is_valid = ["True", "False", "Unknown"].contains(&text(&condition["status"]));
    // An entry with no state at all is not meant as a condition of Kubernetes.
    (!is_valid && !condition["status"].is_null())
        .then(|| format!("the condition {type_:?} must be True, False or Unknown"))
}

fn departures_from_conventions(object: &Value) -> Vec<String> {
    let mut departures = Vec::new();
    if object["status"]["observedGeneration"] != object["metadata"]["generation"] {
        departures.push(
            ".status.observedGeneration is not its generation; the status needs that field"
                .to_owned(),
        );
    }
    if condition(object, "Ready").is_null() {
        departures.push(".status.conditions has no Ready".to_owned());
    }
    let is_word = |word: &str| {
        word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphanumeric)
    };
    for entry in list(&object["status"]["conditions"]) {
        let type_ = text(&entry["type"]);
        if !is_word(type_.rsplit('/').next().unwrap_or(type_))
            || !entry["reason"].as_str().is_none_or(is_word)
        {
            departures.push(format!(
                "the type and reason of the condition {type_:?} must each be one CamelCase word"
            ));
        }
    }
    departures
}
