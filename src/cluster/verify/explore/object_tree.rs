//! One object, and all that has come of it.

use std::{collections::HashSet, sync::Arc};

use opgen_common::{irreplaceable::Loss, stored::UNUSED};
use serde_json::Value;

use super::{
    ground::POD_LIMIT,
    mirror::{Entry, Mirror},
    snapshot::{Child, Health, Snapshot, Trouble, authored_fields, comparable},
};
use crate::{
    cluster::{
        self,
        verify::{
            inventory,
            transcript::{Failure, State, Transcript},
        },
    },
    formats::json::list,
};

/// Where an object without an owner counts as the family's.
#[derive(Clone, Default)]
pub enum Territory {
    Namespace(String),
    Everywhere,
    #[default]
    Nowhere,
}

#[derive(Default)]
pub struct Family {
    /// Of the object itself.
    pub uid: String,
    /// Those that have gone stay in it, as their dependents may not have.
    uids: HashSet<String>,
    /// What was there first.
    strangers: HashSet<String>,
    territory: Territory,
}

impl Family {
    /// Call it before the object is created.
    pub fn new(mirror: &Mirror, territory: Territory) -> Self {
        Self {
            strangers: mirror.entries().iter().map(|it| it.uid.clone()).collect(),
            territory,
            ..Self::default()
        }
    }

    pub fn found_with(&mut self, object: &Value) {
        self.uid = cluster::uid(object).to_owned();
        self.uids.insert(self.uid.clone());
    }

    /// In the order of their uids.
    pub fn members(&mut self, mirror: &Mirror) -> Vec<Arc<Entry>> {
        let (mut members, mut others) = (Vec::new(), mirror.entries());
        loop {
            let found = Vec::from_iter(others.extract_if(.., |it| self.has(it)));
            if found.is_empty() {
                members.sort_by(|a: &Arc<Entry>, b| a.uid.cmp(&b.uid));
                return members;
            }
            self.uids.extend(found.iter().map(|it| it.uid.clone()));
            members.extend(found);
        }
    }

    fn has(&self, entry: &Entry) -> bool {
        let is_stray = || {
            let is_here = match &self.territory {
                Territory::Namespace(name) => entry.namespace == *name,
                Territory::Everywhere => true,
                Territory::Nowhere => false,
            };
            is_here
                && (entry.is_claim() || !entry.is_made_by_kubernetes)
                && !self.strangers.contains(&entry.uid)
        };
        self.uids.contains(&entry.uid)
            || entry.owners.iter().any(|it| self.uids.contains(it))
            || entry.owners.is_empty() && is_stray()
    }
}

/// A family at one moment.
pub struct View<'a> {
    pub object: &'a Entry,
    pub members: &'a [Arc<Entry>],
    pub transcript: &'a Transcript,
    pub has_conditions: bool,
}

impl View<'_> {
    /// Whether the operator has come to an end with the present spec of each.
    pub fn is_reconciled(&self) -> bool {
        self.members.iter().all(|it| {
            let Some(last) = self.transcript.reconcile_of(&it.uid) else {
                return it.uid != self.object.uid && !self.transcript.is_reconciling(&it.uid);
            };
            last.generation == it.value["metadata"]["generation"].as_i64()
                && (last.ending.state == State::Failed || !self.transcript.is_reconciling(&it.uid))
        })
    }

    pub fn health(&self) -> Health {
        let last = self.transcript.reconcile_of(&self.object.uid);
        let state = last.map_or(State::Waiting, |it| it.ending.state);
        let said = last.map(|it| it.ending.message.clone()).unwrap_or_default();
        let judged = self.members.iter().filter(|it| match self.has_conditions {
            true => it.uid == self.object.uid,
            false => !inventory::is_custom(&it.resource) && !it.is_made_by_kubernetes,
        });
        let mut reasons = judged.filter_map(|it| {
            let resource = &it.resource;
            match cluster::readiness(
                &resource.group,
                &resource.kind,
                resource.has_status,
                &it.value,
            ) {
                _ if cluster::is_deleting(&it.value) => Some("it is being deleted".to_owned()),
                verdict => verdict.why_not_ready(),
            }
        });
        let why = match (state, reasons.next()) {
            (State::Paused | State::Skipped, _) => return Health::LeftAlone,
            (State::Done, None) => return Health::Ready,
            (State::Done | State::Waiting, Some(why)) => why,
            _ => said,
        };
        let is_terminal = self.states().any(|it| it == State::Terminal);
        Health::Unready { why, is_terminal }
    }

    pub fn states(&self) -> impl Iterator<Item = State> {
        let reconciles = self
            .members
            .iter()
            .filter_map(|it| self.transcript.reconcile_of(&it.uid));
        reconciles.map(|it| it.ending.state)
    }

    pub fn snapshot(&self) -> Snapshot {
        let uids = Vec::from_iter(self.members.iter().map(|it| &*it.uid));
        let children = self.members.iter().filter(|it| {
            it.uid != self.object.uid
                && (it.is_claim() || !it.is_made_by_kubernetes)
                && !cluster::is_deleting(&it.value)
        });
        let mut status = comparable(&self.object.value["status"], &uids);
        // Their order is that in which they first came.
        if let Some(conditions) = status.get_mut("conditions") {
            let by_type = list(conditions)
                .iter()
                .map(|it| (it["type"].as_str().unwrap_or_default(), &it["status"]));
            *conditions = Value::from_iter(by_type.map(|(type_, it)| (type_, it.clone())));
        }
        Snapshot {
            name: cluster::name(&self.object.value).to_owned(),
            spec: self.object.value["spec"].clone(),
            status,
            health: self.health(),
            children: children
                .map(|it| (self.title(it), self.child(it, &uids)))
                .collect(),
            trouble: self.trouble(),
        }
    }

    pub fn title(&self, entry: &Entry) -> String {
        match entry.namespace == self.object.namespace {
            true => format!("{} {}", entry.resource.kind, cluster::name(&entry.value)),
            false => cluster::title(&entry.value),
        }
    }

    fn child(&self, entry: &Entry, uids: &[&str]) -> Child {
        let kind = &entry.resource.kind;
        let loss = Loss::of(&entry.resource.group, kind, &entry.value);
        let mut owners = (entry.owners.iter()).filter_map(|it| self.transcript.reconcile_of(it));
        Child {
            kind: kind.clone(),
            name: cluster::name(&entry.value).to_owned(),
            uid: entry.uid.clone(),
            fields: authored_fields(&entry.value, uids),
            intent: self.transcript.intent_for(&entry.uid),
            holds_data: loss.is_some_and(Loss::is_of_stored_data),
            // The runtime labels what it keeps, and what descends from that stays with it.
            may_linger: entry.is_claim()
                || self.is_kept_unused(entry)
                || inventory::is_finished_job(&entry.value)
                || owners.any(|it| it.never_pruned.contains(kind)),
            // The operator may have edited it since, to make it grow.
            is_made_by_kubernetes: entry.is_claim()
                && entry.value["metadata"]["annotations"]["opgen/applied-hash"].is_null(),
        }
    }

    fn is_kept_unused(&self, entry: &Entry) -> bool {
        let owner_of = |entry: &&Entry| {
            let owner = self
                .members
                .iter()
                .find(|member| entry.owners.contains(&member.uid));
            owner.map(Arc::as_ref)
        };
        // Owner references can form a circle.
        let mut ancestry = std::iter::successors(Some(entry), owner_of).take(self.members.len());
        ancestry.any(|entry| entry.value["metadata"]["labels"][UNUSED].is_string())
    }

    fn trouble(&self) -> Option<Trouble> {
        let reconciles = self
            .members
            .iter()
            .filter_map(|it| self.transcript.reconcile_of(&it.uid));
        reconciles.flat_map(|it| &it.failures).find_map(trouble_in)
    }
}

fn trouble_in(failure: &Failure) -> Option<Trouble> {
    let (message, says) = (failure.message.clone(), |it| failure.message.contains(it));
    match (&*failure.reason, failure.code) {
        ("Panic", _) => Some(Trouble::Panic(message)),
        // These depend on what the cluster has, and not on the spec.
        (_, Some(403)) if says("resize") || says("not found") || says("quota") => None,
        (_, Some(422)) if says("already allocated") || says(POD_LIMIT) => None,
        ("Invalid" | "InvalidObject" | "Forbidden", _) | (_, Some(400 | 413)) => {
            Some(Trouble::Refusal(message))
        }
        // How the server answers an apply with a duplicate key, or a value of the wrong type.
        (_, Some(500))
            if says("typed patch")
                || says("failed to convert")
                || says("failed to decode")
                || says("quantities must") =>
        {
            Some(Trouble::Refusal(message))
        }
        _ => None,
    }
}
