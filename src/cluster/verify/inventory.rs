//! The objects that the samples and the operator have brought into being.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    cluster::{self, ApiClient, Resource},
    diagnostic::Result,
    formats::json::{list, text},
    model::description::Description,
};

/// What the server chooses anew for each object.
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

/// By title.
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

    /// After an upgrade. The kinds of the earlier operator stay, unless their version has gone.
    pub fn add_kinds_of(&mut self, description: &Description) -> Result<()> {
        let is_same = |a: &Resource, b: &Resource| (&a.group, &a.kind) == (&b.group, &b.kind);
        let wanted = [
            resources_of(&self.api, description)?,
            self.resources.clone(),
        ]
        .concat();
        self.resources = self.api.resources()?;
        (self.resources).retain(|served| wanted.iter().any(|it| is_same(it, served)));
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
        (self.resources.iter()).any(|it| it.group.is_empty() && it.kind == "Namespace")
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
        let controllers = references.filter(|it| it["controller"] == true);
        let mut owners =
            (controllers.map(|it| &it["uid"])).chain([&metadata["labels"]["opgen/owner-uid"]]);
        self.baseline.contains(title) || owners.any(|it| self.baseline_uids.contains(text(it)))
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
    resources.retain(|it| {
        let mut rules = rules
            .iter()
            .filter(|rule| rule.group == it.group && rule.resource == it.plural);
        it.plural != "events"
            && (rules.any(|rule| rule.verbs.contains("create")) || is_reconciled(description, it))
    });
    Ok(resources)
}

pub fn is_custom(resource: &Resource) -> bool {
    resource.group.contains('.') && !resource.group.ends_with(".k8s.io")
}

/// It has done its work, so an operator may keep it or let it go.
pub fn is_finished_job(object: &Value) -> bool {
    object["apiVersion"] == "batch/v1" && cluster::condition(object, "Complete")["status"] == "True"
}

pub fn is_reconciled(description: &Description, resource: &Resource) -> bool {
    let mut controllers = description.controllers.iter();
    controllers.any(|it| it.group == resource.group && it.kind == resource.kind)
}

/// Such as a namespace's default account, or the pods and claims of a StatefulSet.
pub fn is_made_by_kubernetes(object: &Value) -> bool {
    let managers = list(&object["metadata"]["managedFields"]).iter();
    let mut makers = managers
        .filter(|it| it["subresource"].is_null())
        .map(|it| text(&it["manager"]));
    makers.all(|it| ["kube-controller-manager", "unknown"].contains(&it))
}

/// How two states differ, field by field. Metadata, and the data of Secrets, may.
pub fn differences(before: &Objects, after: &Objects) -> Vec<String> {
    let only_in = |these: &Objects, those: &Objects, verb: &str| {
        let lasting = these.iter().filter(|(_, it)| !is_finished_job(&it.value));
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
                .map(|it| format!("{title} differs at {}", it.path())),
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
    // Their order is that in which they first came.
    if let Some(Value::Array(conditions)) = value.pointer_mut("/status/conditions") {
        conditions.sort_by_key(|it| text(&it["type"]).to_owned());
    }
    value
}
