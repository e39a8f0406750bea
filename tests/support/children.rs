//! Children of built-in kinds for the workshop's controller `applies`, and a kubelet's part for their pods.

use serde_json::{Value, json};

use super::{Space, condition, until, workshop::Bench};

impl Bench {
    /// Makes the Task `a` ask for just these children. `action` is empty or `replace`.
    pub fn ask_for(&self, children: &[&Value], action: &str) {
        let children = Vec::from_iter(children.iter().map(|child| child.to_string()));
        self.ask("a", json!({"command": children, "action": action}));
    }

    /// The same, and returns the `Ready` condition once the operator has no work left.
    pub fn settle_on(&self, children: &[&Value], action: &str) -> Value {
        self.ask_for(children, action);
        self.space.wait("task/a", |task| {
            task["status"]["observedGeneration"] == task["metadata"]["generation"]
        });
        self.account.settled_writes();
        condition(&self.space.get("task/a"), "Ready").clone()
    }
}

/// One of a core kind, or of the group `apps` or `batch`.
pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let version = match kind {
        "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet" => "apps/v1",
        "CronJob" | "Job" => "batch/v1",
        _ => "v1",
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Its pods have the label `app: <name>`, and the image `first`.
pub fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"containers": [{"name": "main", "image": "first"}]});
    let mut spec = json!({"template": {"metadata": {"labels": labels}, "spec": pod}});
    match kind {
        "Job" => spec["template"]["spec"]["restartPolicy"] = "Never".into(),
        "ReplicationController" => spec["selector"] = labels,
        _ => spec["selector"] = json!({"matchLabels": labels}),
    }
    if !["DaemonSet", "Job"].contains(&kind) {
        spec["replicas"] = replicas.into();
    }
    object(kind, name, spec)
}

pub fn with_image(workload: &Value, image: &str) -> Value {
    let mut changed = workload.clone();
    changed["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    changed
}

pub fn claim(name: &str, class: &str, size: &str) -> Value {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": class,
        "resources": {"requests": {"storage": size}},
    });
    object("PersistentVolumeClaim", name, spec)
}

/// Waits for the pod, and makes it ready.
pub fn start_pod(space: &Space, name: &str) {
    let pod = format!("pod/{name}");
    space.wait_for(&pod);
    let since = "2020-01-01T00:00:00Z";
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": since});
    space.set_status(&pod, json!({"phase": "Running", "conditions": [ready]}));
}

/// Waits for a pod of the workload `name` that has not started, and returns its name.
pub fn pending_pod(space: &Space, name: &str) -> String {
    let query = format!("pods -l app={name} --field-selector=status.phase=Pending");
    until(|| space.names(&query), |pods| !pods.is_empty()).remove(0)
}
