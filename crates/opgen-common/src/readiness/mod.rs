//! Whether a child has reached what its spec asks for. The runtime, `doctor` and `verify` all ask here.
//!
//! Nothing is ready by its own fields that kstatus, the library behind Flux's and Helm's waits, calls in progress.

pub mod claim;
mod conditions;
mod pod;
mod stateful_set;
mod verdict;
mod workloads;

use serde_json::Value;

pub use self::verdict::Verdict;
use self::{
    Verdict::{Failed, NeverReported, Pending, Ready},
    conditions::{explanation, find},
};

/// Judges `object` by the conventions of its kind. `has_status` says whether the kind has a status
/// subresource: silence from a kind without one means nothing.
pub fn judge(group: &str, kind: &str, has_status: bool, object: &Value) -> Verdict {
    let spec = &object["spec"];
    let status = &object["status"];
    let is_custom = group.contains('.') && !group.ends_with(".k8s.io");
    if is_custom && has_status && !is_passive(group, kind) && is_silent(status) {
        return NeverReported;
    }
    let observed = status["observedGeneration"].as_i64();
    let generations = observed.zip(object["metadata"]["generation"].as_i64());
    // A restored object can have a status that is ahead of its generation.
    if generations.is_some_and(|(observed, generation)| observed != generation) {
        return Pending("its controller has not yet seen the latest change".to_owned());
    }
    if let Some(stalled) = find(status, "Stalled", "True") {
        return Failed(explanation(stalled));
    }

    let by_kind = match (group, kind) {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("", "ReplicationController")
            if observed.is_none() =>
        {
            // A Deployment whose ReplicaSet is refused has only this condition.
            let refusal = find(status, "Progressing", "False");
            refusal.map_or(NeverReported, |refusal| Pending(explanation(refusal)))
        }
        ("apps", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => stateful_set::judge(object),
        ("apps", "DaemonSet") => workloads::daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set(object),
        ("batch", "Job") => workloads::job(object),
        ("", "Pod") => pod::judge(object),
        ("", "PersistentVolumeClaim") => claim::judge(status),
        ("", "Service") => service(spec, status),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(status),
        _ => by_conditions(status),
    };
    match (by_kind, find(status, "Reconciling", "True")) {
        (Ready, Some(reconciling)) => Pending(explanation(reconciling)),
        (by_kind, _) => by_kind,
    }
}

/// Whether `object` has any way to say that it does not work, so that [`judge`] finding it ready means something.
/// One that only holds configuration, as a ConfigMap does, has none.
pub fn can_report(group: &str, kind: &str, object: &Value) -> bool {
    let has = |type_| {
        ["True", "False", "Unknown"]
            .iter()
            .any(|state| find(&object["status"], type_, state).is_some())
    };
    match (group, kind) {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController" | "Pod" | "PersistentVolumeClaim")
        | ("apiextensions.k8s.io", "CustomResourceDefinition") => true,
        _ => has("Ready") || has("Available"),
    }
}

/// The same as [`judge`] for a kind whose status may never be written.
pub fn judge_once_reported(group: &str, kind: &str, object: &Value) -> Verdict {
    if is_silent(&object["status"]) {
        return Ready;
    }
    judge(group, kind, true, object)
}

/// Some CRDs default `observedGeneration` to -1.
fn is_silent(status: &Value) -> bool {
    status["observedGeneration"] == -1 || status.as_object().is_none_or(|fields| fields.is_empty())
}

/// Configuration that has a status subresource, which its reader writes only if asked to.
fn is_passive(group: &str, kind: &str) -> bool {
    match group {
        "monitoring.coreos.com" | "monitoring.rhobs" | "azmonitoring.coreos.com" => ![
            "Alertmanager",
            "Prometheus",
            "PrometheusAgent",
            "ThanosRuler",
            "MonitoringStack",
            "ThanosQuerier",
        ]
        .contains(&kind),
        "extensions.istio.io"
        | "networking.istio.io"
        | "security.istio.io"
        | "telemetry.istio.io" => true,
        _ => false,
    }
}

fn service(spec: &Value, status: &Value) -> Verdict {
    if spec["type"] == "LoadBalancer" && status["loadBalancer"]["ingress"][0].is_null() {
        return Pending("its load balancer has no address".to_owned());
    }
    Ready
}

fn definition(status: &Value) -> Verdict {
    let unestablished = find(status, "Established", "False");
    let refusal = find(status, "NamesAccepted", "False")
        .or(unestablished.filter(|condition| condition["reason"] != "Installing"));
    match refusal {
        Some(refusal) => Failed(explanation(refusal)),
        None if find(status, "Established", "True").is_some() => Ready,
        None => Pending("it is not established".to_owned()),
    }
}

fn by_conditions(status: &Value) -> Verdict {
    let unsettled = [
        ("Ready", "False"),
        ("Ready", "Unknown"),
        ("Reconciling", "True"),
        ("Available", "False"),
    ];
    let mut unsettled = unsettled.into_iter();
    match unsettled.find_map(|(type_, state)| find(status, type_, state)) {
        Some(condition) => Pending(explanation(condition)),
        None => Ready,
    }
}

#[cfg(test)]
mod tests;
