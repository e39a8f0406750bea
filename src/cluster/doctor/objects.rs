//! Any object's tree of children, by owner references, and what in it is not ready.

use std::collections::{HashMap, HashSet};

use opgen_common::{
    readiness::{
        can_report,
        claim::{FIRST_CONSUMER, may_await_first_consumer},
    },
    stored,
};
use serde_json::Value;

use super::{
    outdated_pods::why_not_replaced,
    problem::FINALIZER_CURE,
    tree::{Node, State, Tree},
};
use crate::{
    cluster::{self, ApiClient, Readiness, Resource, condition},
    diagnostic::{Error, Result},
    formats::json::{list, text},
};

/// These kinds are bookkeeping, and say nothing about health.
const UNINTERESTING: [&str; 4] = [
    "controllerrevisions",
    "endpoints",
    "endpointslices",
    "events",
];
const EVENTS_SHOWN: usize = 2;

#[derive(Default)]
struct OwnerIndex<'a> {
    children: HashMap<String, Vec<(&'a Resource, Value)>>,
    events: HashMap<String, Vec<Value>>,
    /// The uids that are in the tree already, as owner references can form a circle.
    visited: HashSet<String>,
}

pub fn object_tree(api: &ApiClient, object: &str, namespace: &str) -> Result<Tree> {
    let example = "name it as kubectl does, as in myapp/my-name, with -n for its namespace";
    let (kind, name) = object
        .split_once('/')
        .ok_or_else(|| Error::new(format!("{object:?} is not KIND/NAME"), example))?;
    let resources = api.resources()?;
    let resource = resources.iter().find(|resource| resource.is_called(kind));
    let resource = resource.ok_or_else(|| {
        Error::new(
            format!("{} serves no kind {kind}", api.place),
            "check its spelling, and that its CRD is installed",
        )
    })?;
    let root = api.get(&format!(
        "{}/{name}",
        resource.collection_path(Some(namespace))
    ))?;
    if root["metadata"]["uid"].is_null() {
        return Err(Error::new(
            format!(
                "there is no {} {name:?} in namespace {namespace}",
                resource.kind
            ),
            example,
        ));
    }

    let mut index = OwnerIndex::default();
    // The children of a cluster-scoped object may be in any namespace.
    let scope = resource.namespaced.then(|| cluster::namespace(&root));
    let candidates = resources.iter().filter(|resource| {
        (resource.namespaced || scope.is_none()) && !UNINTERESTING.contains(&&*resource.plural)
    });
    let mut unlisted = Vec::new();
    for candidate in candidates {
        // A user who may not list some kind can still be shown the rest.
        let objects = api.list(&candidate.collection_path(scope));
        for object in objects
            .inspect_err(|_| unlisted.push(candidate.plural.clone()))
            .unwrap_or_default()
        {
            let is_retired = candidate.kind == "ReplicaSet" && object["spec"]["replicas"] == 0;
            let metadata = &object["metadata"];
            let owners = list(&metadata["ownerReferences"])
                .iter()
                .map(|owner| &owner["uid"]);
            // A child of `Manages` has a label in place of a reference.
            let owners = owners.chain(metadata["labels"].get(stored::OWNER_UID));
            for owner in owners.filter(|_| !is_retired) {
                index
                    .children
                    .entry(text(owner).to_owned())
                    .or_default()
                    .push((candidate, object.clone()));
            }
        }
    }
    let events = resources
        .iter()
        .find(|resource| resource.plural == "events" && resource.group.is_empty());
    for event in events
        .and_then(|resource| api.list(&resource.collection_path(scope)).ok())
        .unwrap_or_default()
    {
        index
            .events
            .entry(text(&event["involvedObject"]["uid"]).to_owned())
            .or_default()
            .push(event);
    }
    let root = index.node(resource, &root, &Value::Null);
    Ok(Tree { root, unlisted })
}

impl OwnerIndex<'_> {
    fn node(&mut self, resource: &Resource, object: &Value, owner: &Value) -> Node {
        let uid = text(&object["metadata"]["uid"]);
        let is_new = self.visited.insert(uid.to_owned());
        let children = self
            .children
            .remove(uid)
            .filter(|_| is_new)
            .unwrap_or_default();
        let mut events = self.events.remove(uid).unwrap_or_default();
        events.sort_by_key(|event| {
            let time = [
                &event["series"]["lastObservedTime"],
                &event["lastTimestamp"],
                &event["eventTime"],
            ];
            time.into_iter().find_map(Value::as_str).map(str::to_owned)
        });
        let can_report = can_report(&resource.group, &resource.kind, object);
        // A warning is all that shows a failed reconcile of such an object. Of a child it may be anybody's.
        let warning = events.last().filter(|event| {
            event["type"] == "Warning"
                && !can_report
                && owner.is_null()
                && !cluster::is_deleting(object)
        });
        let warning = warning.map(|event| {
            let why = format!("its last Event is the warning {}: {}", text(&event["reason"]), text(&event["message"]));
            (why, "mend what that names; as its status does not say whether it works, the warning stays until it expires")
        });
        let is_waiting_claim = may_await_first_consumer(object)
            && events.iter().any(|event| event["reason"] == FIRST_CONSUMER);
        let (reason, cure) = warning
            .or_else(|| why_unready(resource, object))
            .or_else(|| {
                let why = cluster::outdated_readiness(object).filter(|_| owner.is_null())?;
                Some((why, "see whether its operator runs, and what that logs"))
            })
            .filter(|_| !is_waiting_claim || cluster::is_deleting(object))
            .map(|(why, cure)| why_not_replaced(owner, object).unwrap_or((why, cure.to_owned())))
            .unzip();
        // Once its owner is ready, an evicted pod or a Job's failed attempt has been replaced.
        let is_replaced = |child: &Value| {
            reason.is_none() && child["kind"] == "Pod" && child["status"]["phase"] == "Failed"
        };
        let children: Vec<Node> = children
            .iter()
            .filter(|(_, child)| !is_replaced(child))
            .map(|(resource, child)| self.node(resource, child, object))
            .collect();
        let latest = events
            .iter()
            .skip(events.len().saturating_sub(EVENTS_SHOWN));
        Node {
            kind: resource.kind.clone(),
            name: cluster::name(object).to_owned(),
            state: match reason {
                Some(_) => State::NotReady,
                None if can_report => State::Ready,
                None => State::Exists,
            },
            blocks: reason.is_some() && !children.iter().any(Node::has_unready),
            events: latest
                .map(|event| {
                    format!(
                        "{} {}: {}",
                        text(&event["type"]),
                        text(&event["reason"]),
                        text(&event["message"])
                    )
                })
                .collect(),
            reason,
            children,
            unused: super::unused::problem(&resource.kind, object),
            cure: cure.unwrap_or_default(),
        }
    }
}

fn why_unready(resource: &Resource, object: &Value) -> Option<(String, &'static str)> {
    let cure = "mend what that names; its Events may say more";
    if cluster::is_deleting(object) && object["metadata"]["finalizers"].is_array() {
        return Some((
            format!(
                "it is being deleted, but held by {}",
                object["metadata"]["finalizers"]
            ),
            FINALIZER_CURE,
        ));
    }
    if resource.kind == "Pod" && resource.group.is_empty() {
        return Some((why_pod_is_unready(object)?, cure));
    }
    let verdict = cluster::readiness(&resource.group, &resource.kind, resource.has_status, object);
    let cure = match verdict {
        Readiness::NeverReported => {
            "check that its controller is running, watches this namespace, and may write its status"
        }
        _ => cure,
    };
    Some((verdict.why_not_ready()?, cure))
}

pub fn why_pod_is_unready(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    let scheduled = condition(pod, "PodScheduled");
    if status["phase"] == "Succeeded" || condition(pod, "Ready")["status"] == "True" {
        return None;
    }
    let mut containers = ["initContainerStatuses", "containerStatuses"]
        .iter()
        .flat_map(|key| list(&status[key]));
    let stopped = containers.find_map(|container| {
        let state = &container["state"];
        let state = state.get("waiting").or(state
            .get("terminated")
            .filter(|terminated| terminated["exitCode"] != 0))?;
        Some(format!(
            "container {} is in {} {}",
            text(&container["name"]),
            text(&state["reason"]),
            text(&state["message"])
        ))
    });
    let why = stopped.unwrap_or_else(|| match text(&status["phase"]) {
        "Running" => "it runs, but its readiness probe does not pass".to_owned(),
        _ if pod["spec"]["nodeName"].is_null() => {
            format!("it is not scheduled. {}", text(&scheduled["message"]))
        }
        phase => format!("it is {phase}"),
    });
    Some(why.trim_end_matches([' ', '.']).to_owned())
}
