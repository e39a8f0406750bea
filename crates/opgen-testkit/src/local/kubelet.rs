//! Stands in for the kubelet and a volume provisioner, on a control plane that has neither.

use std::{
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    time::Duration,
};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Kubectl,
    api::{Api, MERGE_PATCH, list, text},
};

const POLL_EVERY: Duration = Duration::from_millis(200);

/// Runs until this is dropped.
pub struct Kubelet {
    _running: Sender<()>,
}

impl Kubelet {
    /// A pod with this in the name or tag of an image never starts, as if it could not be pulled.
    pub const MISSING_IMAGE: &str = "no-such-image";

    /// For every pod and claim of the cluster.
    pub fn start(admin: &Kubectl) -> Result<Self> {
        let api = Api::connect(admin)?;
        let (running, stopped) = channel();
        std::thread::spawn(move || {
            while stopped.recv_timeout(POLL_EVERY) == Err(RecvTimeoutError::Timeout) {
                // What fails now, as when an object has just changed, is tried again.
                let _ = (run_pods(&api), provide_volumes(&api));
            }
        });
        Ok(Self { _running: running })
    }
}

/// A pod that would be restarted runs for ever, and any other succeeds at once.
fn run_pods(api: &Api) -> Result<()> {
    let pending = api.get("/api/v1/pods?fieldSelector=status.phase%3DPending")?;
    let pending = list(&pending["items"]).iter();
    for pod in pending.filter(|it| can_start(it)) {
        let since = &pod["metadata"]["creationTimestamp"];
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": since});
        let containers = list(&pod["spec"]["containers"]).iter().map(|it| {
            let state = json!({"running": {"startedAt": since}});
            json!({"name": it["name"], "image": it["image"], "ready": true, "state": state})
        });
        let containers = Vec::from_iter(containers);
        let status = match pod["spec"]["restartPolicy"] == "Always" {
            true => {
                json!({"phase": "Running", "conditions": [ready], "containerStatuses": containers})
            }
            false => json!({"phase": "Succeeded"}),
        };
        let path = format!("{}/status", path_of("pods", pod));
        // One pod that has gone, or that a webhook guards, must not hold up the others.
        let _ = api.patch(&path, MERGE_PATCH, &json!({"status": status}));
    }
    Ok(())
}

fn can_start(pod: &Value) -> bool {
    let containers = ["initContainers", "containers"].map(|it| list(&pod["spec"][it]));
    let mut images = containers
        .into_iter()
        .flatten()
        .map(|it| text(&it["image"]));
    pod["metadata"]["deletionTimestamp"].is_null()
        && !images.any(|it| it.contains(Kubelet::MISSING_IMAGE))
}

fn provide_volumes(api: &Api) -> Result<()> {
    let claims = api.get("/api/v1/persistentvolumeclaims")?;
    let claims = list(&claims["items"]).iter();
    for claim in claims.filter(|it| it["status"]["phase"] == "Pending") {
        let path = path_of("persistentvolumeclaims", claim);
        let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
        let uid = &metadata["uid"];
        if spec["volumeName"] == *uid {
            // The binder may have seen the claim before the volume, and would look again only in 15 s.
            let nudge = json!({"opgen/provided-at": metadata["resourceVersion"]});
            let _ = api.patch(
                &path,
                MERGE_PATCH,
                &json!({"metadata": {"annotations": nudge}}),
            );
        }
        if !spec["volumeName"].is_null() {
            continue;
        }
        let volume = json!({"metadata": {"name": uid}, "spec": {
            "accessModes": list(&spec["accessModes"]),
            "capacity": spec["resources"]["requests"],
            "storageClassName": spec["storageClassName"],
            "volumeMode": spec["volumeMode"],
            "csi": {"driver": "simulated.invalid", "volumeHandle": uid},
            "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": uid},
        }});
        // It exists already if the claim is merely waiting to be bound.
        let _ = api.create("/api/v1/persistentvolumes", &volume);
        let _ = api.patch(&path, MERGE_PATCH, &json!({"spec": {"volumeName": uid}}));
    }
    Ok(())
}

fn path_of(plural: &str, object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|it| text(&object["metadata"][it]));
    format!("/api/v1/namespaces/{namespace}/{plural}/{name}")
}
