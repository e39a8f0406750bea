//! The objects that the samples and the operator have brought into being.

use std::collections::{BTreeMap, BTreeSet};

use opgen_common::stored;
use serde_json::Value;

use crate::{
    cluster::{self, ApiClient, Resource},
    diagnostic::Result,
    formats::json::{list, text},
    model::description::Description,
};

/// The server chooses these fields anew for each object, so they are not compared.
const ASSIGNED: [&str; 7] = [
    "clusterIP",
    "clusterIPs",
    "healthCheckNodePort",
    "nodePort",
    "volumeName",
    "lastTransitionTime",
    "observedGeneration",
];

pub struct Inventory {
    pub api: ApiClient,
    /// The kinds that the operator reconciles or may create.
    pub resources: Vec<Resource>,
    /// The titles of what was there before the samples, such as the fixtures.
    baseline: BTreeSet<String>,
    baseline_uids: BTreeSet<String>,
    /// The titles of samples that are never deleted.
    spared: BTreeSet<String>,
}

pub struct Object {
    pub resource: Resource,
    pub value: Value,
}

/// The key is the object's title.
pub type Objects = BTreeMap<String, Object>;

impl Inventory {
    pub fn new(api: ApiClient, description: &Description) -> Result<Self> {
        let resources = resources_of(&api, description)?;
        Ok(Self {
            api,
            resources,
            baseline: BTreeSet::new(),
            baseline_uids: BTreeSet::new(),
            spared: BTreeSet::new(),
        })
    }

    /// Adds the kinds of an upgraded operator. Those of the earlier one stay, if they are still served.
    pub fn add_kinds_of(&mut self, description: &Description) -> Result<()> {
        let is_same = |a: &Resource, b: &Resource| (&a.group, &a.kind) == (&b.group, &b.kind);
        let wanted = [
            resources_of(&self.api, description)?,
            self.resources.clone(),
        ]
        .concat();
        self.resources = self.api.resources()?;
        self.resources
            .retain(|served| wanted.iter().any(|resource| is_same(resource, served)));
        Ok(())
    }

    /// From now on, leaves out what exists now, and the children that the operator gives it.
    pub fn take_baseline(&mut self) -> Result<()> {
        for (title, object) in self.objects()? {
            let uid = text(&object.value["metadata"]["uid"]);
            self.baseline_uids.insert(uid.to_owned());
            self.baseline.insert(title);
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

    /// What deleting the samples should have removed.
    pub fn leftovers(&self) -> Result<Objects> {
        let mut objects = self.objects()?;
        objects.retain(|title, _| !self.spared.contains(title));
        Ok(objects)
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

    pub fn objects(&self) -> Result<Objects> {
        let mut objects = Objects::new();
        for resource in &self.resources {
            for value in self.api.list(&resource.collection_path(None))? {
                let title = cluster::title(&value);
                if !self.is_baseline(&title, &value) && !is_made_by_kubernetes(&value) {
                    objects.insert(
                        title,
                        Object {
                            resource: resource.clone(),
                            value,
                        },
                    );
                }
            }
        }
        Ok(objects)
    }
}

fn resources_of(api: &ApiClient, description: &Description) -> Result<Vec<Resource>> {
    let rules = description.all_rules();
    let mut resources = api.resources()?;
    resources.retain(|resource| {
        let mut rules = rules
            .iter()
            .filter(|rule| rule.group == resource.group && rule.resource == resource.plural);
        resource.plural != "events"
            && (rules.any(|rule| rule.verbs.contains("create"))
                || is_reconciled(description, resource))
    });
    Ok(resources)
}

pub fn is_custom(resource: &Resource) -> bool {
    resource.group.contains('.') && !resource.group.ends_with(".k8s.io")
}

/// Whether the object is a completed Job, which an operator may keep or let go.
pub fn is_finished_job(object: &Value) -> bool {
    object["apiVersion"] == "batch/v1" && cluster::condition(object, "Complete")["status"] == "True"
}

pub fn is_reconciled(description: &Description, resource: &Resource) -> bool {
    let mut controllers = description.controllers.iter();
    controllers
        .any(|controller| controller.group == resource.group && controller.kind == resource.kind)
}

/// Whether only Kubernetes has written it, as with a default account or the pods of a StatefulSet.
pub fn is_made_by_kubernetes(object: &Value) -> bool {
    let managers = list(&object["metadata"]["managedFields"]).iter();
    let mut makers = managers
        .filter(|entry| entry["subresource"].is_null())
        .map(|entry| text(&entry["manager"]));
    makers.all(|manager| ["kube-controller-manager", "unknown"].contains(&manager))
}

/// Says how two states differ, field by field. Metadata and the data of Secrets are not compared.
pub fn differences(before: &Objects, after: &Objects) -> Vec<String> {
    let only_in = |these: &Objects, those: &Objects, verb: &str| {
        let lasting = these
            .iter()
            .filter(|(_, object)| !is_finished_job(&object.value));
        let titles = lasting.filter(|(title, _)| !those.contains_key(*title));
        titles
            .map(|(title, _)| format!("{title} {verb}"))
            .collect::<Vec<_>>()
    };
    [
        only_in(before, after, "is missing"),
        only_in(after, before, "is new"),
        changed_fields(before, after),
    ]
    .concat()
}

pub fn changed_fields(before: &Objects, after: &Objects) -> Vec<String> {
    let mut found = Vec::new();
    for (title, (old, new)) in before
        .iter()
        .filter_map(|(title, old)| Some((title, (old, after.get(title)?))))
    {
        let changes = json_patch::diff(&comparable_fields(old), &comparable_fields(new)).0;
        found.extend(
            changes
                .iter()
                .map(|change| format!("{title} differs at {}", change.path())),
        );
    }
    found
}

fn comparable_fields(object: &Object) -> Value {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields
                    .retain(|name, _| !ASSIGNED.contains(&name.as_str()) && !name.ends_with("uid"));
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut fields = object.value.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| match name.as_str() {
        "metadata" => false,
        "status" => is_custom(&object.resource),
        "data" => object.resource.kind != "Secret",
        _ => true,
    });
    let mut value = fields.into();
    strip(&mut value);
    // Conditions are stored in the order in which they first came, which may differ between runs.
    if let Some(Value::Array(conditions)) = value.pointer_mut("/status/conditions") {
        conditions.sort_by_key(|condition| text(&condition["type"]).to_owned());
    }
    value
}
