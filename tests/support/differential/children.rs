//! What a cluster has of an operator's children, and whether a plan foretold how that changed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{items, planning::Plan};

/// All by `Kind name`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Children {
    pub(super) objects: BTreeMap<String, Value>,
    uids: BTreeMap<String, String>,
    /// The uids of the pods of each workload.
    pods: BTreeMap<String, BTreeSet<String>>,
}

impl Children {
    pub(super) fn of(objects: Vec<Value>, pods: &[Value]) -> Self {
        let uid = |it: &Value| it["metadata"]["uid"].to_string();
        let workloads = objects
            .iter()
            .filter(|it| it["kind"] == "Deployment" || it["kind"] == "StatefulSet");
        let pods_of = |workload: &Value| {
            let selector = &workload["spec"]["selector"]["matchLabels"];
            let selected = pods
                .iter()
                .filter(|it| is_within(selector, &it["metadata"]["labels"]));
            (title(workload), selected.map(uid).collect())
        };
        Self {
            pods: workloads.map(pods_of).collect(),
            uids: objects.iter().map(|it| (title(it), uid(it))).collect(),
            objects: objects
                .iter()
                .map(|it| (title(it), comparable(it)))
                .collect(),
        }
    }

    pub(super) fn without_owners(mut self) -> Self {
        for object in self.objects.values_mut() {
            json_patch::merge(object, &json!({"metadata": {"ownerReferences": null}}));
        }
        self
    }

    pub(super) fn without_claims(mut self) -> Self {
        self.objects.retain(|title, _| !is_a_claim(title));
        self
    }
}

/// Where the plan has stopped, the operator may do more. It never does less, or anything else.
#[track_caller]
pub(super) fn assert_foretold(plan: &Plan, before: &Children, after: &Children) {
    let mut done = BTreeMap::new();
    for title in before.objects.keys().chain(after.objects.keys()) {
        let action = match (before.objects.get(title), after.objects.get(title)) {
            // Those are the StatefulSet controller's work.
            (None, _) if is_a_claim(title) => continue,
            (None, _) => "create",
            (_, None) => "delete",
            _ if before.uids[title] != after.uids[title] => "replace",
            (old, new) if old != new => "change",
            _ => continue,
        };
        done.insert(title.clone(), action);
    }
    for change in plan.changes() {
        let title = format!("{} {}", text(&change["kind"]), text(&change["name"]));
        assert_eq!(
            done.remove(&title),
            Some(text(&change["action"])),
            "{title} in {plan:?}"
        );
        let [old, new] = [before, after].map(|it| it.objects.get(&title).unwrap_or(&Value::Null));
        assert_eq!(comparable(&change["before"]), *old, "{title}");
        let planned = comparable(&change["after"]);
        match old {
            Value::Null => assert!(is_within(&planned, new), "{planned}\nis not within\n{new}"),
            _ => assert_eq!(planned, *new, "{title}"),
        }
        let [old, new] = [before, after].map(|it| it.pods.get(&title).cloned().unwrap_or_default());
        let has_restarted = !old.is_empty() && !new.is_empty() && old.is_disjoint(&new);
        assert_eq!(change["restartsPods"], has_restarted, "{title}");
        assert_eq!(
            change["destroysData"],
            is_a_claim(&title) && planned.is_null()
        );
    }
    assert!(
        done.is_empty() || !plan.problems("stopped").is_empty(),
        "{done:?} is not in {plan:?}"
    );
}

/// Without what the server and Kubernetes's controllers keep for themselves.
fn comparable(object: &Value) -> Value {
    if object.is_null() {
        return Value::Null;
    }
    let metadata = &object["metadata"];
    let owners = items(&metadata["ownerReferences"]).iter();
    let mut comparable = object.clone();
    comparable["metadata"] = json!({
        "labels": metadata["labels"],
        "annotations": metadata["annotations"].as_object().cloned().unwrap_or_default(),
        "ownerReferences": Vec::from_iter(owners.map(|it| [&it["kind"], &it["name"]])),
    });
    let theirs = json!({"deployment.kubernetes.io/revision": null, "opgen/applied-hash": null, "opgen/created-once": null});
    json_patch::merge(
        &mut comparable,
        &json!({"status": null, "metadata": {"annotations": theirs}}),
    );
    comparable
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(fields), _) => fields.iter().all(|(name, it)| is_within(it, &whole[name])),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(a, b)| is_within(a, b))
        }
        // The server stores no empty list.
        (Value::Array(part), Value::Null) => part.is_empty(),
        _ => part == whole,
    }
}

fn is_a_claim(title: &str) -> bool {
    title.starts_with("PersistentVolumeClaim ")
}

fn title(object: &Value) -> String {
    format!(
        "{} {}",
        text(&object["kind"]),
        text(&object["metadata"]["name"])
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
