//! PersistentVolumeClaims.

use serde_json::Value;

use super::Verdict::{self, Failed, Pending, Ready};

/// The reason of the Event by which Kubernetes says that a claim gets its volume only when a pod mounts it.
pub const FIRST_CONSUMER: &str = "WaitForFirstConsumer";

pub(super) fn judge(status: &Value) -> Verdict {
    match status["phase"].as_str() {
        Some("Bound") => Ready,
        Some("Lost") => Failed("its volume is lost".to_owned()),
        _ => Pending("it is not bound to a volume".to_owned()),
    }
}

/// Whether `claim` has a class, and nothing has begun to get it a volume. If it also has an Event with the
/// reason [`FIRST_CONSUMER`], it is ready.
pub fn may_await_first_consumer(claim: &Value) -> bool {
    let annotations = &claim["metadata"]["annotations"];
    let has_begun = [
        "volume.kubernetes.io/selected-node",
        "volume.kubernetes.io/storage-provisioner",
    ]
    .iter()
    .any(|key| annotations[key].is_string());
    claim["status"]["phase"] == "Pending"
        && claim["spec"]["storageClassName"]
            .as_str()
            .is_some_and(|class| !class.is_empty())
        && claim["spec"]["volumeName"].is_null()
        && !has_begun
}
