//! What the status says of the pods.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::api::platform::v1::web_cluster::{PodSummary, WebClusterStatus};

pub fn of(pods: &[Pod]) -> WebClusterStatus {
    let mut pods = Vec::from_iter(pods.iter().map(summary));
    pods.sort_by(|a, b| a.name.cmp(&b.name));
    WebClusterStatus {
        pods,
        ..Default::default()
    }
}

pub fn is_affected(old: &Pod, new: &Pod) -> bool {
    summary(old) != summary(new) || old.labels() != new.labels()
}

fn summary(pod: &Pod) -> PodSummary {
    let conditions = pod.status.iter().flat_map(|it| &it.conditions);
    PodSummary {
        name: pod.name_any(),
        ready: conditions
            .flatten()
            .any(|it| it.type_ == "Ready" && it.status == "True"),
    }
}
