//! Whether a Deployment, a ReplicaSet, a DaemonSet or a Job is ready.

use serde_json::Value;

use super::{
    conditions::{count, explanation, find},
    verdict::Verdict::{self, Failed, Pending, Ready},
};
use crate::json::text;

/// With this `progressDeadlineSeconds`, a Deployment gets no `Progressing` condition.
const NO_DEADLINE: i64 = i32::MAX as i64;

pub(super) fn deployment(deployment: &Value) -> Verdict {
    let spec = &deployment["spec"];
    let status = &deployment["status"];
    // What refuses a pod, such as a missing ServiceAccount, is often mended a moment later. So only
    // the deadline makes that a failure.
    let stuck = find(status, "Progressing", "False");
    if let Some(cause) = find(status, "ReplicaFailure", "True").or(stuck) {
        if stuck.is_some_and(|stuck| stuck["reason"] == "ProgressDeadlineExceeded") {
            return Failed(explanation(cause));
        }
        return Pending(explanation(cause));
    }
    let wanted = wanted_replicas(deployment);
    if spec["paused"] == true && wanted > 0 && count(status, "replicas") == 0 {
        return Pending("it is paused, and so creates no pod".to_owned());
    }
    let pods = rollout(
        wanted,
        count(status, "availableReplicas"),
        count(status, "updatedReplicas") < wanted || count(status, "replicas") > wanted,
    );
    let deadline = spec["progressDeadlineSeconds"].as_i64();
    let is_rolled_out = deadline.is_none_or(|seconds| seconds == NO_DEADLINE)
        || find(status, "Progressing", "True")
            .is_some_and(|progress| progress["reason"] == "NewReplicaSetAvailable");
    match (pods, find(status, "Available", "False")) {
        (Ready, Some(unavailable)) => Pending(explanation(unavailable)),
        (Ready, None) if !is_rolled_out && spec["paused"] == true => {
            Pending("it is paused".to_owned())
        }
        (Ready, None) if !is_rolled_out => Pending("its rollout has not finished".to_owned()),
        (pods, _) => pods,
    }
}

pub(super) fn replica_set(set: &Value) -> Verdict {
    let status = &set["status"];
    let wanted = wanted_replicas(set);
    if let Some(refusal) = find(status, "ReplicaFailure", "True") {
        return Pending(explanation(refusal));
    }
    let available = count(status, "availableReplicas");
    match rollout(wanted, available, count(status, "replicas") > wanted) {
        Ready if count(status, "fullyLabeledReplicas") < wanted => Pending(
            "some pods lack a label of its template, and it replaces a pod only once that is deleted"
                .to_owned(),
        ),
        pods => pods,
    }
}

pub(super) fn daemon_set(set: &Value) -> Verdict {
    let status = &set["status"];
    let wanted = count(status, "desiredNumberScheduled");
    let available = count(status, "numberAvailable");
    let scheduled = count(status, "currentNumberScheduled");
    let updated = count(status, "updatedNumberScheduled");
    if set["spec"]["updateStrategy"]["type"] == "OnDelete" && updated < scheduled {
        return Pending(outdated_until_deleted(scheduled - updated, scheduled));
    }
    let pods = rollout(wanted, available, updated < wanted);
    if scheduled == 0 && available == 0 {
        return without_a_pod(pods, "daemonset", set);
    }
    pods
}

pub(super) fn job(job: &Value) -> Verdict {
    let status = &job["status"];
    if let Some(failure) = find(status, "Failed", "True") {
        return Failed(explanation(failure));
    }
    if find(status, "Complete", "True").is_some() {
        return Ready;
    }
    if job["spec"]["suspend"] == true {
        return Pending("it is suspended".to_owned());
    }
    let running = Pending("it has not completed".to_owned());
    let counts = ["active", "succeeded", "failed", "terminating"];
    let uncounted = status["uncountedTerminatedPods"].as_object();
    if status["startTime"].is_string()
        && counts.iter().all(|pods| count(status, pods) == 0)
        && uncounted.is_none_or(|pods| pods.is_empty())
    {
        return without_a_pod(running, "job", job);
    }
    running
}

pub(super) fn wanted_replicas(workload: &Value) -> i64 {
    workload["spec"]["replicas"].as_i64().unwrap_or(1)
}

pub(super) fn rollout(wanted: i64, available: i64, replacing_pods: bool) -> Verdict {
    if available < wanted {
        Pending(format!("{available} of {wanted} pods are available"))
    } else if replacing_pods {
        Pending("old pods are still being replaced".to_owned())
    } else {
        Ready
    }
}

pub(super) fn outdated_until_deleted(outdated: i64, all: i64) -> String {
    format!(
        "{outdated} of {all} pods are outdated, and with the strategy OnDelete each is replaced only \
         once it is deleted"
    )
}

/// Unlike a Deployment, the other kinds tell only in Events why a pod was refused.
pub(super) fn without_a_pod(verdict: Verdict, resource: &str, workload: &Value) -> Verdict {
    let name = text(&workload["metadata"]["name"]);
    match verdict {
        Pending(why) => Pending(format!(
            "{why}, and it has created no pod; its Events say why (kubectl describe {resource} {name})"
        )),
        other => other,
    }
}
