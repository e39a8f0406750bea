//! Drops what the API server, its controllers, kubectl and Helm add to an object.

use opgen_common::stored::MANAGED_BY;
use serde_json::Value;

use super::manifest::{Manifest, RBAC};
use crate::formats::json::{list, text};

const SERVER_METADATA: &str = "creationTimestamp deletionGracePeriodSeconds deletionTimestamp generateName \
    generation managedFields namespace ownerReferences resourceVersion selfLink uid";
/// By how their keys start.
const ANNOTATIONS: &str = "argocd.argoproj.io/hook argocd.argoproj.io/sync- argocd.argoproj.io/tracking-id \
    autoscaling.alpha.kubernetes.io/conditions autoscaling.alpha.kubernetes.io/current-metrics \
    batch.kubernetes.io/job-tracking deployment.kubernetes.io/ deprecated.daemonset.template.generation \
    endpoints.kubernetes.io/ helm.sh/ kubectl.kubernetes.io/last-applied-configuration \
    kubectl.kubernetes.io/restartedAt kubernetes.io/change-cause kubernetes.io/service-account.uid meta.helm.sh/ \
    opgen/ pv.kubernetes.io/ volume.beta.kubernetes.io/storage-provisioner volume.kubernetes.io/";
const LABELS: &str = "batch.kubernetes.io/controller-uid batch.kubernetes.io/job-name controller-uid \
    helm.sh/chart opgen/owner-uid";

/// Why the cluster would make it without being asked, if it would.
pub fn maker_of(manifest: &Manifest) -> Option<String> {
    let owners = list(manifest.at("/metadata/ownerReferences"));
    let is_workload = |reference: &&Value| {
        let kinds =
            "CronJob DaemonSet Deployment Job ReplicaSet ReplicationController Service StatefulSet";
        reference["controller"] == true && kinds.split(' ').any(|kind| reference["kind"] == kind)
    };
    if let Some(owner) = owners.iter().find(is_workload) {
        return Some(format!(
            "{}/{}",
            text(&owner["kind"]),
            text(&owner["name"]).escape_debug()
        ));
    }
    let maker = match (
        manifest.group.as_str(),
        manifest.kind.as_str(),
        manifest.name.as_str(),
    ) {
        ("", "Secret", _) if manifest.json["type"] == "helm.sh/release.v1" => "Helm",
        ("", "Endpoints", _)
            if manifest
                .annotation("endpoints.kubernetes.io/last-change-trigger-time")
                .is_some() =>
        {
            "its Service"
        }
        ("", "Service" | "Endpoints", "kubernetes")
        | ("", "ConfigMap", "kube-root-ca.crt")
        | ("", "ServiceAccount", "default")
        | ("" | "events.k8s.io", "Event", _) => "Kubernetes",
        _ => return None,
    };
    Some(maker.to_owned())
}

pub fn clean(manifest: &mut Manifest) {
    let is_live = manifest.at("/metadata/uid").is_string();
    remove(&mut manifest.json, "status");
    remove(&mut manifest.json["metadata"], SERVER_METADATA);
    manifest.json["metadata"]["name"] = manifest.name.clone().into();
    // The runtime puts its own there.
    if let Some(labels) = manifest.json.pointer_mut("/metadata/labels") {
        remove(labels, MANAGED_BY);
    }
    if is_live {
        remove(&mut manifest.json["metadata"], "finalizers");
        drop_assigned(manifest);
    }
    if manifest.is(RBAC, "RoleBinding ClusterRoleBinding")
        && let Some(Value::Object(role)) = manifest.json.get_mut("roleRef")
    {
        role.insert("apiGroup".to_owned(), RBAC.into());
    }
    let is_data = manifest.is("", "ConfigMap Secret");
    let mut maps = Vec::new();
    manifest.walk(|place, value| {
        let is_embedded = [
            "metadata",
            "volumeClaimTemplates",
            "selector",
            "matchLabels",
        ]
        .contains(&place.key(0));
        if is_embedded && value.is_object() && (!is_data || place.keys.len() == 1) {
            maps.push((place.pointer.clone(), place.key(0).to_owned()));
        }
    });
    for (pointer, key) in maps {
        match (manifest.json.pointer_mut(&pointer), key.as_str()) {
            (Some(metadata), "metadata") => clean_metadata(metadata),
            (Some(claim), "volumeClaimTemplates") => remove(claim, "apiVersion kind status"),
            (Some(selector), _) => clean_labels(selector),
            (None, _) => {}
        }
    }
}

/// What the cluster chose for a stored object, and would refuse in a second one.
fn drop_assigned(manifest: &mut Manifest) {
    let kind = manifest.kind.as_str();
    if kind == "ServiceAccount" {
        remove(&mut manifest.json, "secrets");
    }
    let Some(spec) = manifest
        .json
        .get_mut("spec")
        .filter(|spec| spec.is_object())
    else {
        return;
    };
    match (manifest.group.as_str(), kind) {
        ("", "Service") => {
            if spec["clusterIP"] != "None" {
                remove(spec, "clusterIP");
            }
            remove(spec, "clusterIPs healthCheckNodePort ipFamilies");
            let ports = spec.get_mut("ports").and_then(Value::as_array_mut);
            ports
                .into_iter()
                .flatten()
                .for_each(|port| remove(port, "nodePort"));
        }
        ("", "PersistentVolumeClaim") => remove(spec, "volumeName"),
        ("", "Pod") => remove(spec, "nodeName priority preemptionPolicy"),
        ("batch", "Job") if spec["manualSelector"] != true => {
            remove(spec, "selector");
            let labels = spec.pointer_mut("/template/metadata/labels");
            labels
                .into_iter()
                .for_each(|labels| remove(labels, "job-name"));
            let labels = manifest.json.pointer_mut("/metadata/labels");
            labels
                .into_iter()
                .for_each(|labels| remove(labels, "job-name"));
        }
        _ => {}
    }
}

fn clean_metadata(metadata: &mut Value) {
    let Some(metadata) = metadata.as_object_mut() else {
        return;
    };
    metadata.remove("creationTimestamp");
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        // A checksum may be that of a Secret, and the pods get one that follows the instance's ConfigMaps.
        annotations.retain(|key, _| {
            !key.starts_with("checksum/")
                && !ANNOTATIONS.split(' ').any(|prefix| key.starts_with(prefix))
        });
    }
    metadata
        .get_mut("labels")
        .into_iter()
        .for_each(clean_labels);
    metadata.retain(|_, value| value.as_object().is_none_or(|fields| !fields.is_empty()));
}

fn clean_labels(labels: &mut Value) {
    let is_helm = |value: &Value| value == "Helm" || value == "Tiller";
    if is_helm(&labels["heritage"]) {
        remove(labels, "heritage chart");
    }
    if is_helm(&labels[MANAGED_BY]) {
        remove(labels, MANAGED_BY);
    }
    remove(labels, LABELS);
}

fn remove(object: &mut Value, keys: &str) {
    if let Some(object) = object.as_object_mut() {
        keys.split(' ').for_each(|key| drop(object.remove(key)));
    }
}
