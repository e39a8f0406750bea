//! Whether a StatefulSet is ready, and which pod holds up its rollout.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};
use serde::Deserialize;
use serde_json::Value;

use super::{
    conditions::count,
    verdict::Verdict::{self, Failed, Pending},
    workloads::{outdated_until_deleted, rollout, wanted_replicas, without_a_pod},
};
use crate::{json::text, stored::WORKLOAD_NAME_LIMIT};

pub(super) fn judge(set: &Value) -> Verdict {
    let strategy = &set["spec"]["updateStrategy"];
    let status = &set["status"];
    let name = text(&set["metadata"]["name"]);
    let wanted = wanted_replicas(set);
    let existing = count(status, "replicas");
    let updated = count(status, "updatedReplicas");
    let has_no_pod = wanted > 0 && existing == 0;
    if has_no_pod && name.len() > WORKLOAD_NAME_LIMIT {
        return Failed(format!(
            "it can create no pod, as its name has {} characters and a label of its pods leaves \
             room for {WORKLOAD_NAME_LIMIT}; name it with `workload_name`",
            name.len()
        ));
    }
    if strategy["type"] == "OnDelete" && updated < existing && existing <= wanted {
        let why = outdated_until_deleted(existing - updated, existing);
        return Pending(format!("{why} ({})", command_to_list_outdated(set)));
    }
    let pods = rollout(
        wanted,
        count(status, "availableReplicas"),
        updated < wanted - partition_of(set) || existing > wanted,
    );
    if has_no_pod {
        return without_a_pod(pods, "statefulset", set);
    }
    match (pods, stuck_rollout(set)) {
        (Pending(why), Some(cure)) => Pending(format!("{why}; {cure}")),
        (pods, _) => pods,
    }
}

/// With `OrderedReady`, Kubernetes replaces no pod while one is not ready, even if the new template is
/// what would mend that pod. This says which one to delete.
///
/// The operator may not read pods, so it goes by the counts. Pods are created from the lowest ordinal
/// up and replaced from the highest down, so those of the current revision are the lowest. Take three
/// pods whose image was changed to a bad one and then again: two are current, none is updated, and so
/// the one that is left over has the ordinal 2. A pod that is terminating counts in the same way.
fn stuck_rollout(set: &Value) -> Option<String> {
    let spec = &set["spec"];
    let status = &set["status"];
    let wanted = wanted_replicas(set);
    let existing = count(status, "replicas");
    let ready = count(status, "readyReplicas");
    let current = count(status, "currentReplicas");
    let updated = count(status, "updatedReplicas");
    if spec["podManagementPolicy"] == "Parallel"
        || status["updateRevision"].is_null()
        || ready >= existing
        || existing > wanted
    {
        return None;
    }
    let of_neither_revision = if status["currentRevision"] == status["updateRevision"] {
        existing - current
    } else {
        existing - current - updated
    };
    // If the unready pods may all be updated ones, the rollout is taking its course.
    if of_neither_revision <= 0 && existing - ready <= updated {
        return None;
    }
    let position = if of_neither_revision > 0 {
        current
    } else if updated == 0 && (ready == 0 || existing < wanted && ready == existing - 1) {
        ready
    } else {
        return (partition_of(set) == 0).then(|| {
            format!(
                "no pod is replaced while one is not ready, so delete those that stay so ({})",
                command_to_list_outdated(set)
            )
        });
    };
    let ordinal = count(&spec["ordinals"], "start") + position;
    let pod = format!("{}-{ordinal}", text(&set["metadata"]["name"]));
    // Below the partition, the pod would come back as it is.
    (position >= partition_of(set)).then(|| {
        format!(
            "pod {pod} is from an earlier template, and is not replaced while it is not ready; \
             unless it is terminating, delete it (kubectl delete pod {pod})"
        )
    })
}

fn partition_of(set: &Value) -> i64 {
    count(&set["spec"]["updateStrategy"]["rollingUpdate"], "partition")
}

fn command_to_list_outdated(set: &Value) -> String {
    let selector = LabelSelector::deserialize(&set["spec"]["selector"]).ok();
    let selector = selector.and_then(|selector| Selector::try_from(selector).ok());
    let mut selector = selector.unwrap_or_default();
    let revision = text(&set["status"]["updateRevision"]).to_owned();
    selector.extend([Expression::NotEqual(
        "controller-revision-hash".to_owned(),
        revision,
    )]);
    format!("kubectl get pods -l '{selector}'")
}
