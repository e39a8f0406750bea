//! Stands in for the kubelet and a volume provisioner, on a control plane that has neither.

use std::{
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{ApiClient, is_deleting, name, namespace};
use crate::{diagnostic::Result, formats::json::list};

const POLL_EVERY: Duration = Duration::from_millis(200);

/// Runs until the result is dropped.
pub fn simulate(api: ApiClient) -> Sender<()> {
    let (running, stopped) = channel();
    std::thread::spawn(move || {
        while stopped.recv_timeout(POLL_EVERY) == Err(RecvTimeoutError::Timeout) {
            // What fails now, as when an object has just changed, is tried again.
            let _ = (run_pods(&api), provide_volumes(&api));
        }
    });
    running
}

fn run_pods(api: &ApiClient) -> Result<()> {
    let pending = api.list("/api/v1/pods?fieldSelector=status.phase%3DPending")?;
    for pod in pending.iter().filter(|it| !is_deleting(it)) {
        let now = format!("{:.0}", Timestamp::now());
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": now});
        let containers = list(&pod["spec"]["containers"]).iter().map(|it| {
            json!({"name": it["name"], "image": it["image"], "ready": true, "state": {"running": {"startedAt": now}}})
        });
        let containers = Vec::from_iter(containers);
        let status = match pod["spec"]["restartPolicy"] == "Always" {
            true => {
                json!({"phase": "Running", "conditions": [ready], "containerStatuses": containers})
            }
            false => json!({"phase": "Succeeded"}),
        };
        let path = format!(
            "/api/v1/namespaces/{}/pods/{}/status",
            namespace(pod),
            name(pod)
        );
        api.send("PATCH", &path, &json!({"status": status}))?;
    }
    Ok(())
}

fn provide_volumes(api: &ApiClient) -> Result<()> {
    let claims = api.list("/api/v1/persistentvolumeclaims")?;
    for claim in claims
        .iter()
        .filter(|it| it["spec"]["volumeName"].is_null())
    {
        let (spec, uid) = (&claim["spec"], &claim["metadata"]["uid"]);
        let volume = json!({"metadata": {"name": uid}, "spec": {
            "accessModes": list(&spec["accessModes"]),
            "capacity": spec["resources"]["requests"],
            "storageClassName": spec["storageClassName"],
            "volumeMode": spec["volumeMode"],
            "csi": {"driver": "simulated.invalid", "volumeHandle": uid},
            "claimRef": {"namespace": namespace(claim), "name": name(claim), "uid": uid},
        }});
        // It exists already if the claim is merely waiting to be bound.
        let _ = api.send("POST", "/api/v1/persistentvolumes", &volume);
        let path = format!(
            "/api/v1/namespaces/{}/persistentvolumeclaims/{}",
            namespace(claim),
            name(claim)
        );
        api.send("PATCH", &path, &json!({"spec": {"volumeName": uid}}))?;
    }
    Ok(())
}
