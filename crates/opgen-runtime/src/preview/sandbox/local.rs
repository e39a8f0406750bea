//! The little that the sandbox works out by itself, where no API server does.

use kube::core::Status;
use opgen_common::json::{same, with_removals};
use serde_json::{Value, json};

use crate::model::{kind::Kind, names::hex_digest};

/// Every object that is made here was made, and is deleted, at this time. So output is stable.
pub(super) const TIME: &str = "2000-01-01T00:00:00Z";

pub(super) fn merged(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

/// `live` after an apply of `body`, by a writer whose last was `earlier`. Lists are replaced whole.
pub(super) fn applied(live: Value, earlier: &Value, body: &Value) -> Value {
    merged(live, &with_removals(earlier, body.clone()))
}

/// `body` as a merge patch that also removes the fields that it lacks and the server objects to.
pub(super) fn without_refused_fields(body: &Value, refusal: &Status) -> Value {
    let mut patch = body.clone();
    for cause in refusal.details.iter().flat_map(|details| &details.causes) {
        let (parent, name) = cause.field.rsplit_once('.').unwrap_or_default();
        let parent = parent
            .split('.')
            .try_fold(&mut patch, |value, step| value.get_mut(step));
        if let Some(Value::Object(fields)) = parent {
            fields.entry(name).or_insert(Value::Null);
        }
    }
    patch
}

/// `object` as the first version of itself, with a uid that follows from `seed`.
pub(super) fn first_version(mut object: Value, seed: &str) -> Value {
    let digest = hex_digest(seed.as_bytes(), 16);
    let uid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &digest[range]);
    let metadata = &mut object["metadata"];
    for (field, value) in [
        ("uid", json!(uid.join("-"))),
        ("creationTimestamp", json!(TIME)),
        ("generation", json!(1)),
    ] {
        if metadata[field].is_null() {
            metadata[field] = value;
        }
    }
    metadata["resourceVersion"] = "1".into();
    object
}

/// `after` as the version that follows `before`. `None` if they are the same.
pub(super) fn next_version(before: &Value, mut after: Value) -> Option<Value> {
    let old = &before["metadata"];
    let given = after["metadata"]["generation"].as_i64();
    for field in ["uid", "resourceVersion", "generation"] {
        after = merged(after, &json!({"metadata": {field: old[field]}}));
    }
    // The items of a list of a built-in kind have no kind or version.
    let differs_outside = |ignored: &[&str]| {
        let names = [before, &after].map(|version| version.as_object().into_iter().flatten());
        let mut names = names.into_iter().flatten().map(|(name, _)| name.as_str());
        names.any(|name| !ignored.contains(&name) && !same(&before[name], &after[name]))
    };
    if !differs_outside(&["apiVersion", "kind"]) {
        return None;
    }
    let has_new_spec = differs_outside(&["apiVersion", "kind", "metadata", "status"]);
    let counted = old["generation"]
        .as_i64()
        .map(|generation| generation.saturating_add(has_new_spec.into()));
    let revision = old["resourceVersion"].as_str();
    let revision: u64 = revision
        .and_then(|revision| revision.parse().ok())
        .unwrap_or(0);
    let metadata = json!({
        "generation": counted.max(given),
        "resourceVersion": revision.saturating_add(1).to_string(),
    });
    Some(merged(after, &json!({"metadata": metadata})))
}

/// The status that its controller would give `object` once it is ready. Null for other kinds.
pub(super) fn ready_status(kind: &Kind, object: &Value) -> Value {
    let spec = &object["spec"];
    let generation = &object["metadata"]["generation"];
    let holding = |type_: &str| json!([{"type": type_, "status": "True"}]);
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    match (kind.group(), kind.name()) {
        ("apps", "Deployment" | "StatefulSet") => json!({
            "observedGeneration": generation,
            "replicas": replicas,
            "readyReplicas": replicas,
            "availableReplicas": replicas,
            "updatedReplicas": replicas,
            "conditions": (kind.name() == "Deployment").then(|| holding("Available")),
        }),
        ("apps", "DaemonSet") => json!({
            "observedGeneration": generation,
            "desiredNumberScheduled": 1,
            "currentNumberScheduled": 1,
            "updatedNumberScheduled": 1,
            "numberReady": 1,
            "numberAvailable": 1,
            "numberMisscheduled": 0,
        }),
        ("batch", "Job") => json!({"succeeded": 1, "conditions": holding("Complete")}),
        ("", "Pod")
            if spec["restartPolicy"]
                .as_str()
                .is_some_and(|policy| policy != "Always") =>
        {
            json!({"phase": "Succeeded"})
        }
        ("", "Pod") => json!({"phase": "Running", "conditions": holding("Ready")}),
        ("", "PersistentVolumeClaim") => {
            json!({"phase": "Bound", "capacity": spec["resources"]["requests"]})
        }
        ("", "Service") if spec["type"] == "LoadBalancer" => {
            json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
        }
        _ => Value::Null,
    }
}

pub(super) fn scale_of(object: &Value) -> Value {
    json!({
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": object["metadata"],
        "spec": {"replicas": object["spec"]["replicas"].as_i64().unwrap_or(1)},
        "status": {"replicas": object["status"]["replicas"].as_i64().unwrap_or(0)},
    })
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{
        apps::v1::{DaemonSet, Deployment, StatefulSet},
        batch::v1::Job,
        core::v1::{PersistentVolumeClaim, Pod, Service},
    };

    use super::*;
    use crate::decisions::readiness::{Readiness, judge};

    #[test]
    fn a_ready_status_is_one_that_the_runtime_finds_ready() {
        let object =
            json!({"metadata": {"generation": 4}, "spec": {"replicas": 3, "type": "LoadBalancer"}});
        for kind in [
            Kind::of::<Deployment>(),
            Kind::of::<StatefulSet>(),
            Kind::of::<DaemonSet>(),
            Kind::of::<Job>(),
            Kind::of::<Pod>(),
            Kind::of::<PersistentVolumeClaim>(),
            Kind::of::<Service>(),
        ] {
            let status = ready_status(&kind, &object);
            assert!(status.is_object(), "{}", kind.name());
            let ready = merged(object.clone(), &json!({"status": status}));
            assert_eq!(
                judge(kind.group(), kind.name(), true, &ready),
                Readiness::Ready
            );
        }
    }

    #[test]
    fn only_a_change_is_a_version_and_only_one_of_the_spec_a_generation() {
        let first = first_version(json!({"metadata": {"name": "a"}, "spec": {"a": 1}}), "a");
        for (patch, expected) in [
            (json!({"kind": "A", "spec": {"a": 1.0}}), None),
            (json!({"metadata": {"resourceVersion": "7"}}), None),
            (json!({"status": {"a": 1}}), Some(1)),
            (json!({"metadata": {"labels": {"a": "b"}}}), Some(1)),
            (json!({"spec": {"a": null}}), Some(2)),
        ] {
            let next = next_version(&first, merged(first.clone(), &patch));
            let generation = next.map(|next| next["metadata"]["generation"].as_i64().unwrap());
            assert_eq!(generation, expected, "{patch}");
        }
    }

    #[test]
    fn an_apply_removes_only_what_the_same_writer_had_set() {
        let live = json!({"spec": {"ours": 1, "dropped": {"a": 1}, "theirs": 1}});
        let earlier = json!({"spec": {"ours": 1, "dropped": {"a": 1}}});
        let after = applied(live, &earlier, &json!({"spec": {"ours": 2}}));
        assert_eq!(after, json!({"spec": {"ours": 2, "theirs": 1}}));
    }
}
