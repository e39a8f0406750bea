//! The objects that the samples and the operator have brought into being.

use std::collections::{BTreeMap, BTreeSet};

use opgen_common::{irreplaceable::Loss, stored};
use opgen_control_plane::{Manifest, client::FIELD_MANAGER};
use serde_json::Value;

use super::{
    audit::{AuditLog, Mark},
    rbac,
    target::namespace_of,
    test_bed::TestBed,
};
use crate::{
    cluster::{self, ApiClient, Resource},
    diagnostic::Result,
    formats::json::{list, text},
};

/// The groups under `k8s.io` that the API server itself serves. Projects of Kubernetes put CRDs in others.
const BUILT_IN_GROUPS: [&str; 17] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

pub struct Inventory {
    pub api: ApiClient,
    /// The kinds that the operator reconciles or may create.
    pub resources: Vec<Resource>,
    /// The kinds that it has a controller for.
    pub reconciled: Vec<Resource>,
    /// The titles of what was there before the samples, such as the fixtures.
    baseline: BTreeSet<String>,
    baseline_uids: BTreeSet<String>,
    /// The titles of samples that are never deleted.
    spared: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Object {
    pub resource: Resource,
    pub value: Value,
    pub is_sample: bool,
}

/// The key is the object's title.
pub type Objects = BTreeMap<String, Object>;

impl Inventory {
    /// The operator must have started, as that shows what a program reconciles.
    pub fn new(bed: &TestBed) -> Result<Self> {
        let mut inventory = Self {
            api: bed.cluster.api()?,
            resources: Vec::new(),
            reconciled: Vec::new(),
            baseline: BTreeSet::new(),
            baseline_uids: BTreeSet::new(),
            spared: BTreeSet::new(),
        };
        inventory.add_kinds(bed)?;
        Ok(inventory)
    }

    /// Adds the kinds of the operator as it is now. After an upgrade the earlier ones stay, if they are served.
    pub fn add_kinds(&mut self, bed: &TestBed) -> Result<()> {
        let rules = bed.rules(&self.api)?;
        let mut served = self.api.resources()?;
        self.reconciled = match bed.target.build() {
            Some(_) => served.clone(),
            None => bed.followed_since(Mark::default())?,
        };
        self.reconciled
            .retain(|resource| bed.target.may_reconcile(&resource.group, &resource.kind));
        served.retain(|resource| {
            let may_create = rules
                .iter()
                .any(|rule| rbac::allows(rule, &resource.group, &resource.plural, "create"));
            resource.plural != "events"
                && (may_create
                    || self.is_reconciled(resource)
                    || is_among(resource, &self.resources))
        });
        self.resources = served;
        Ok(())
    }

    pub fn is_reconciled(&self, resource: &Resource) -> bool {
        is_among(resource, &self.reconciled)
    }

    /// From now on, leaves out what exists now, and the children that the operator gives it.
    pub fn take_baseline(&mut self) -> Result<()> {
        for resource in &self.resources {
            for object in self.api.list(&resource.collection_path(None))? {
                // A sample may be such an object, as the Namespace `default` is, and is then still judged.
                if !is_made_by_kubernetes(resource, &object) {
                    self.baseline_uids.insert(cluster::uid(&object).to_owned());
                    self.baseline.insert(cluster::title(&object));
                }
            }
        }
        Ok(())
    }

    pub fn has_namespaces(&self) -> bool {
        self.resources
            .iter()
            .any(|resource| resource.group.is_empty() && resource.kind == "Namespace")
    }

    pub fn spare(&mut self, sample: &Value) {
        self.spared.insert(cluster::title(sample));
    }

    /// Whether deleting the samples is not meant to remove it.
    pub fn is_spared(&self, title: &str) -> bool {
        self.spared.contains(title)
    }

    fn is_baseline(&self, title: &str, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let references = list(&metadata["ownerReferences"]).iter();
        let controllers = references.filter(|reference| reference["controller"] == true);
        let mut owners = controllers
            .map(|reference| &reference["uid"])
            .chain([&metadata["labels"][stored::OWNER_UID]]);
        self.baseline.contains(title) || owners.any(|uid| self.baseline_uids.contains(text(uid)))
    }

    pub fn objects(&self, samples: &[Manifest], audit: &AuditLog) -> Result<Objects> {
        let mut objects = Objects::new();
        // A role may allow every kind, and listing them all would be slow.
        let can_have_objects = |resource: &Resource| -> Result<bool> {
            Ok(self.is_reconciled(resource)
                || samples
                    .iter()
                    .any(|sample| resource.is_kind_of(sample.object()))
                || audit.has_created(resource)?)
        };
        for resource in &self.resources {
            if !can_have_objects(resource)? {
                continue;
            }
            for value in self.api.list(&resource.collection_path(None))? {
                let title = cluster::title(&value);
                let is_sample = samples
                    .iter()
                    .any(|sample| is_stored_as(sample, resource, &value));
                let counts =
                    is_sample || !is_made_by_kubernetes(resource, &value) && !is_lock(&value);
                if counts && !self.is_baseline(&title, &value) {
                    let resource = resource.clone();
                    objects.insert(
                        title,
                        Object {
                            resource,
                            value,
                            is_sample,
                        },
                    );
                }
            }
        }
        Ok(objects)
    }
}

impl Object {
    pub fn uid(&self) -> &str {
        cluster::uid(&self.value)
    }

    pub fn path(&self) -> String {
        self.resource.path_of(&self.value)
    }

    /// What deleting it would lose for good.
    pub fn loss(&self) -> Option<Loss> {
        Loss::of(&self.resource.group, &self.resource.kind, &self.value)
    }
}

fn is_among(resource: &Resource, all: &[Resource]) -> bool {
    all.iter()
        .any(|other| other.group == resource.group && other.kind == resource.kind)
}

fn is_stored_as(sample: &Manifest, resource: &Resource, object: &Value) -> bool {
    resource.is_kind_of(sample.object())
        && sample.name() == cluster::name(object)
        && (!resource.namespaced || namespace_of(sample) == cluster::namespace(object))
}

/// Returns what the operator has made for `root`: all that it owns, at any depth, and what has no owner and
/// is named after it.
pub fn descendants<'a>(root: &Object, all: &'a Objects) -> Vec<&'a Object> {
    let mut others = Vec::from_iter(all.values().filter(|other| other.uid() != root.uid()));
    let is_its_orphan = |other: &mut &Object| {
        !other.is_sample
            && owners_of(&other.value).next().is_none()
            && is_named_after(&other.value, cluster::name(&root.value))
    };
    let mut found = Vec::from_iter(others.extract_if(.., is_its_orphan));
    let mut owners = Vec::from_iter(found.iter().map(|orphan| orphan.uid()).chain([root.uid()]));
    while let Some(owner) = owners.pop() {
        for child in others.extract_if(.., |other| owners_of(&other.value).any(|uid| uid == owner))
        {
            owners.push(child.uid());
            found.push(child);
        }
    }
    found
}

/// The uids of its owners, from owner references or from the label that `Manages` sets.
pub fn owners_of(object: &Value) -> impl Iterator<Item = &str> {
    let metadata = &object["metadata"];
    let references = list(&metadata["ownerReferences"]).iter();
    let uids = references.map(|reference| &reference["uid"]);
    uids.chain(metadata["labels"].get(stored::OWNER_UID))
        .map(text)
}

/// Whether `name` stands as a word in the object's name, or is the value of one of its labels.
pub fn is_named_after(object: &Value, name: &str) -> bool {
    let words = |text: &str| format!("-{}-", text.replace(['.', ':'], "-"));
    let mut labels = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    words(cluster::name(object)).contains(&words(name)) || labels.any(|(_, value)| value == name)
}

pub fn is_custom(resource: &Resource) -> bool {
    let under_kubernetes = resource.group.strip_suffix(".k8s.io");
    resource.group.contains('.')
        && !under_kubernetes.is_some_and(|group| BUILT_IN_GROUPS.contains(&group))
}

/// Whether the object is a completed Job, which an operator may keep or let go.
pub fn is_finished_job(object: &Value) -> bool {
    object["apiVersion"] == "batch/v1" && cluster::condition(object, "Complete")["status"] == "True"
}

/// Whether the object is a Lease of the operator's own, as for electing a leader.
pub fn is_lock(object: &Value) -> bool {
    object["apiVersion"] == "coordination.k8s.io/v1" && owners_of(object).next().is_none()
}

/// Whether only Kubernetes has written it, as with a default account or the pods of a StatefulSet.
pub fn is_made_by_kubernetes(resource: &Resource, object: &Value) -> bool {
    !is_custom(resource) && authors_of(object).next().is_none()
}

/// Returns the entries of `managedFields` that are neither of Kubernetes nor of our stand-in for its kubelet.
pub fn authors_of(object: &Value) -> impl Iterator<Item = &Value> {
    let ignored = [
        "kube-apiserver",
        "kube-controller-manager",
        "clusterrole-aggregation-controller",
        FIELD_MANAGER,
    ];
    let entries = list(&object["metadata"]["managedFields"]).iter();
    entries.filter(move |entry| {
        entry["subresource"].is_null() && !ignored.contains(&text(&entry["manager"]))
    })
}
