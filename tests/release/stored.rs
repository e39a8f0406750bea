//! What is in the cluster before and after an upgrade, and the few differences that are allowed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    owners::{LEAVING, Owner},
    support::*,
};

const CHILD_KINDS: &str = "deployments,services,statefulsets,persistentvolumeclaims,secrets,configmaps,\
    namespaces,jobs,priorityclasses";
const CHILDREN: &str = "--all-namespaces --selector app.kubernetes.io/managed-by=released-operator";

/// Secret children, which include all those of `create_once`, the owner of Jobs of `run_once` and of children of
/// `Manages`, and the one whose finalizer the author has named.
const MAY_GAIN_ANNOTATIONS: [(&str, &str); 3] = [
    ("Secret", "secrets"),
    ("Database", "databases"),
    ("Tenant", "tenants"),
];
/// Kinds that are not the operator's own, and those that `only` divides.
const MAY_SWAP_FINALIZER: [(&str, &str); 4] = [
    ("Database", "databases"),
    ("Ingress", "ingresses"),
    ("ServiceAccount", "serviceaccounts"),
    ("Voucher", "vouchers"),
];

/// The owners, their children and the pods, by `Kind/name` and without what the server keeps changing.
pub struct Stored(BTreeMap<String, Value>);

impl Stored {
    pub fn read(home: &Space, owners: &[Owner]) -> Self {
        let mut objects = home.list(&format!("{CHILD_KINDS} {CHILDREN}"));
        objects.extend(home.list("pods"));
        objects.extend(owners.iter().map(|owner| home.get(&owner.reference())));
        if owners.iter().any(|owner| owner.object["kind"] == "Voucher") {
            objects.extend(home.list(&format!("vouchers {CHILDREN}")));
        }
        let named = objects.into_iter().filter_map(|mut object| {
            let kind = object["kind"].as_str()?;
            let name = format!("{kind}/{}", object["metadata"]["name"].as_str()?);
            let changing = json!({"status": null, "metadata": {"resourceVersion": null}});
            json_patch::merge(&mut object, &changing);
            (!name.contains(LEAVING)).then_some((name, object))
        });
        Self(named.collect())
    }

    pub fn count(&self, kind: &str) -> usize {
        let objects = self.0.values();
        objects.filter(|object| object["kind"] == kind).count()
    }

    pub fn has_text(&self, text: &str) -> bool {
        json!(self.0).to_string().contains(text)
    }

    /// Whether `write`, from the audit log, is a patch of an object whose metadata an upgrade may change.
    /// `changes_until` judges what it did.
    pub fn allows(&self, write: &Value) -> bool {
        let target = &write["objectRef"];
        let name = target["name"].as_str().unwrap_or_default();
        let mut kinds = MAY_GAIN_ANNOTATIONS.iter().chain(&MAY_SWAP_FINALIZER);
        write["verb"] == "patch"
            && kinds.any(|(kind, resource)| {
                target["resource"] == *resource && self.0.contains_key(&format!("{kind}/{name}"))
            })
    }

    /// The differences that are not allowed, as the steps of a JSON patch.
    pub fn changes_until(&self, mut later: Self) -> Vec<String> {
        for (name, object) in &mut later.0 {
            if let Some(earlier) = self.0.get(name) {
                undo_allowed_changes(earlier, object);
            }
        }
        let patch = json_patch::diff(&json!(self.0), &json!(later.0));
        let steps = patch.iter().map(|step| step.to_string().replace("~1", "/"));
        steps.collect()
    }
}

fn undo_allowed_changes(earlier: &Value, later: &mut Value) {
    let is_among = |kinds: &[(&str, &str)]| kinds.iter().any(|(kind, _)| earlier["kind"] == *kind);
    let before = &earlier["metadata"];
    let after = later["metadata"].as_object_mut().unwrap();
    if is_among(&MAY_GAIN_ANNOTATIONS)
        && let Some(Value::Object(annotations)) = after.get_mut("annotations")
    {
        annotations
            .retain(|key, _| !is_the_runtimes(key) || before["annotations"][key].is_string());
        if annotations.is_empty() {
            after.remove("annotations");
        }
    }
    if is_among(&MAY_SWAP_FINALIZER)
        && let Some(finalizers) = after.get_mut("finalizers")
        && items(finalizers).len() == items(&before["finalizers"]).len()
    {
        *finalizers = before["finalizers"].clone();
    }
}

#[test]
fn only_a_new_annotation_of_opgens_or_a_swapped_finalizer_is_allowed() {
    for (kind, change, is_allowed) in [
        (
            "Secret",
            json!({"metadata": {"annotations": {"opgen/new": "a"}}}),
            true,
        ),
        (
            "Secret",
            json!({"metadata": {"annotations": {"opgen/old": "b"}}}),
            false,
        ),
        (
            "Secret",
            json!({"metadata": {"annotations": {"other": "a"}}}),
            false,
        ),
        ("Secret", json!({"metadata": {"uid": "b"}}), false),
        ("Secret", json!({"data": {"password": "b"}}), false),
        (
            "Job",
            json!({"metadata": {"annotations": {"opgen/new": "a"}}}),
            false,
        ),
        (
            "Ingress",
            json!({"metadata": {"finalizers": ["new"]}}),
            true,
        ),
        (
            "Ingress",
            json!({"metadata": {"finalizers": ["old", "new"]}}),
            false,
        ),
        (
            "Backup",
            json!({"metadata": {"finalizers": ["new"]}}),
            false,
        ),
    ] {
        let metadata =
            json!({"uid": "a", "annotations": {"opgen/old": "a"}, "finalizers": ["old"]});
        let earlier = json!({"kind": kind, "metadata": metadata});
        let mut later = earlier.clone();
        json_patch::merge(&mut later, &change);
        let stored = |object| Stored([(kind.to_owned(), object)].into());
        let changes = stored(earlier).changes_until(stored(later));
        assert_eq!(changes.is_empty(), is_allowed, "{kind} {change}");
    }
}

fn is_the_runtimes(annotation: &str) -> bool {
    let prefixes = ["opgen/", "cleanup.opgen/", "managed.opgen/"];
    prefixes.iter().any(|prefix| annotation.starts_with(prefix))
}
