//! The object under test and all its descendants.

use std::{collections::HashSet, sync::Arc};

use opgen_common::{irreplaceable::Loss, stored, stored::UNUSED};
use serde_json::Value;

use super::{
    cache::{Cache, CachedObject},
    preparation::POD_LIMIT,
    snapshot::{Child, Health, Snapshot, Trouble, authored_fields, comparable},
};
use crate::{
    cluster::{
        self,
        verify::{
            audit::AuditedRequest,
            comparison::strip_times,
            inventory,
            standing::{Signs, Standing},
            transcript::{Failure, ReconcileResult, Transcript},
        },
    },
    formats::json::list,
};

/// Where a new object without an owner, such as a StatefulSet's claim, counts as part of the tree.
#[derive(Clone, Default)]
pub enum OrphanScope {
    Namespace(String),
    Everywhere,
    #[default]
    Nowhere,
}

#[derive(Default)]
pub struct ObjectTree {
    /// The uid of the root, which is the object under test.
    pub uid: String,
    /// The uids of all members. A deleted member stays in it, as its dependents may still exist.
    uids: HashSet<String>,
    /// The uids of the objects that existed before the root. They never count as its orphans.
    preexisting: HashSet<String>,
    orphan_scope: OrphanScope,
}

impl ObjectTree {
    /// Call it before the object is created.
    pub fn new(cache: &Cache, orphan_scope: OrphanScope) -> Self {
        Self {
            preexisting: cache
                .entries()
                .iter()
                .map(|entry| entry.uid.clone())
                .collect(),
            orphan_scope,
            ..Self::default()
        }
    }

    pub fn set_root(&mut self, object: &Value) {
        self.uid = cluster::uid(object).to_owned();
        self.uids.insert(self.uid.clone());
    }

    /// Returns the root and its descendants, in the order of their uids.
    pub fn members(&mut self, cache: &Cache) -> Vec<Arc<CachedObject>> {
        let mut members = Vec::new();
        let mut others = cache.entries();
        loop {
            let found = Vec::from_iter(others.extract_if(.., |other| self.has(other)));
            if found.is_empty() {
                members.sort_by(|a: &Arc<CachedObject>, b| a.uid.cmp(&b.uid));
                return members;
            }
            self.uids
                .extend(found.iter().map(|entry| entry.uid.clone()));
            members.extend(found);
        }
    }

    fn has(&self, entry: &CachedObject) -> bool {
        let is_own_orphan = || {
            let is_here = match &self.orphan_scope {
                OrphanScope::Namespace(name) => entry.namespace == *name,
                OrphanScope::Everywhere => true,
                OrphanScope::Nowhere => false,
            };
            is_here
                && (entry.is_claim() || !entry.is_made_by_kubernetes)
                && !self.preexisting.contains(&entry.uid)
        };
        self.uids.contains(&entry.uid)
            || entry.owners.iter().any(|owner| self.uids.contains(owner))
            || entry.owners.is_empty() && is_own_orphan()
    }
}

/// A tree at one moment.
pub struct TreeView<'a> {
    pub object: &'a CachedObject,
    pub members: &'a [Arc<CachedObject>],
    pub transcript: &'a Transcript,
    pub promises_ready: bool,
    /// The writes that the server refuses, if the operator keeps no transcript that tells of them.
    pub refusals: Option<&'a [AuditedRequest]>,
}

impl TreeView<'_> {
    /// Whether the operator has finished reconciling the present spec of each member.
    /// Without a transcript that is taken to be so, and the wait is longer.
    pub fn is_reconciled(&self) -> bool {
        self.refusals.is_some()
            || self.members.iter().all(|member| {
                let Some(last) = self.transcript.reconcile_of(&member.uid) else {
                    return member.uid != self.object.uid
                        && !self.transcript.is_reconciling(&member.uid);
                };
                last.generation == member.value["metadata"]["generation"].as_i64()
                    && (last.ending.result == ReconcileResult::Failed
                        || !self.transcript.is_reconciling(&member.uid))
            })
    }

    pub fn health(&self) -> Health {
        let children = self
            .members
            .iter()
            .filter(|member| member.uid != self.object.uid && !member.is_made_by_kubernetes);
        let signs = Signs {
            resource: &self.object.resource,
            object: &self.object.value,
            promises_ready: self.promises_ready,
            children: children
                .map(|child| (&child.resource, &child.value))
                .collect(),
            last: self.transcript.reconcile_of(&self.object.uid),
        };
        let refusal = self.refusals.and_then(<[_]>::first);
        let is_terminal = self
            .results()
            .any(|result| result == ReconcileResult::Terminal);
        let unready = |why| Health::Unready { why, is_terminal };
        match (signs.standing(), refusal) {
            (_, Some(write)) => unready(write.refusal.clone()),
            (Standing::Ready(_) | Standing::Unclear(_), _) => Health::Ready,
            (Standing::LeftAlone, _) => Health::LeftAlone,
            (Standing::Unready(why), _) => unready(why),
            // That is how an operator without a transcript turns an edit down.
            (Standing::SaysUnready(why), _) => Health::Unready {
                why,
                is_terminal: is_terminal || self.refusals.is_some(),
            },
            (Standing::Untouched, _) => unready("the operator has done nothing for it".to_owned()),
        }
    }

    pub fn results(&self) -> impl Iterator<Item = ReconcileResult> {
        let reconciles = self
            .members
            .iter()
            .filter_map(|member| self.transcript.reconcile_of(&member.uid));
        reconciles.map(|reconcile| reconcile.ending.result)
    }

    pub fn snapshot(&self) -> Snapshot {
        let uids = Vec::from_iter(self.members.iter().map(|member| &*member.uid));
        let children = self.members.iter().filter(|member| {
            member.uid != self.object.uid
                && (member.is_claim() || !member.is_made_by_kubernetes)
                && !cluster::is_deleting(&member.value)
        });
        let mut status = comparable(&self.object.value["status"], &uids);
        if self.refusals.is_some() {
            strip_times(&mut status);
        }
        // Conditions are keyed by type, as their order is only that in which they first came.
        if let Some(conditions) = status.get_mut("conditions") {
            let by_type = list(conditions).iter().map(|condition| {
                (
                    condition["type"].as_str().unwrap_or_default(),
                    &condition["status"],
                )
            });
            *conditions = Value::from_iter(by_type.map(|(type_, status)| (type_, status.clone())));
        }
        Snapshot {
            name: cluster::name(&self.object.value).to_owned(),
            content: cluster::content(&self.object.value),
            has_finalizer: self.object.value["metadata"]["finalizers"].is_array(),
            status,
            health: self.health(),
            children: children
                .map(|member| (self.title(member), self.child(member, &uids)))
                .collect(),
            trouble: self.trouble(),
        }
    }

    pub fn title(&self, entry: &CachedObject) -> String {
        if entry.namespace == self.object.namespace {
            format!("{} {}", entry.resource.kind, cluster::name(&entry.value))
        } else {
            cluster::title(&entry.value)
        }
    }

    fn child(&self, entry: &CachedObject, uids: &[&str]) -> Child {
        let kind = &entry.resource.kind;
        let loss = Loss::of(&entry.resource.group, kind, &entry.value);
        let mut owners = entry
            .owners
            .iter()
            .filter_map(|owner| self.transcript.reconcile_of(owner));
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
                || owners.any(|reconcile| reconcile.never_pruned.contains(kind)),
            // A claim is told by its annotation and not by its managers, as the operator may have resized it.
            is_made_by_kubernetes: entry.is_claim()
                && entry.value["metadata"]["annotations"][stored::APPLIED_HASH].is_null(),
        }
    }

    fn is_kept_unused(&self, entry: &CachedObject) -> bool {
        let owner_of = |entry: &&CachedObject| {
            let owner = self
                .members
                .iter()
                .find(|member| entry.owners.contains(&member.uid));
            owner.map(Arc::as_ref)
        };
        // The walk is bounded, as owner references can form a circle.
        let mut ancestry = std::iter::successors(Some(entry), owner_of).take(self.members.len());
        ancestry.any(|entry| entry.value["metadata"]["labels"][UNUSED].is_string())
    }

    fn trouble(&self) -> Option<Trouble> {
        let reconciles = self
            .members
            .iter()
            .filter_map(|member| self.transcript.reconcile_of(&member.uid));
        let mut reported = reconciles.flat_map(|reconcile| &reconcile.failures);
        let mut refused = self.refusals.into_iter().flatten().map(|write| Failure {
            code: u16::try_from(write.code).ok(),
            reason: match write.code {
                403 => "Forbidden",
                422 => "Invalid",
                _ => "",
            }
            .to_owned(),
            message: write.refusal.clone(),
        });
        reported
            .find_map(trouble_in)
            .or_else(|| refused.find_map(|failure| trouble_in(&failure)))
    }
}

fn trouble_in(failure: &Failure) -> Option<Trouble> {
    let message = failure.message.clone();
    let says = |text| failure.message.contains(text);
    match (&*failure.reason, failure.code) {
        ("Panic", _) => Some(Trouble::Panic(message)),
        // These refusals depend on what the cluster has, so they are no fault of the spec.
        (_, Some(403)) if says("resize") || says("not found") || says("quota") => None,
        (_, Some(422)) if says("already allocated") || says(POD_LIMIT) => None,
        ("Invalid" | "InvalidObject" | "Forbidden", _) | (_, Some(400 | 413)) => {
            Some(Trouble::Refusal(message))
        }
        // The server answers 500 to an apply with a duplicate key, or with a value of the wrong type.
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
