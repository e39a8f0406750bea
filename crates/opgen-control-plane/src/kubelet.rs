//! Stands in for the kubelet, a volume provisioner and a load balancer, on a control plane that has none.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{RecvTimeoutError, Sender, channel},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use opgen_common::json::{list, text};
use serde_json::{Value, json};

use super::{
    Kubectl,
    client::{BlockingClient, MERGE_PATCH},
};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// The operator or a sample may be about to create the volume that a claim names.
const WAIT_FOR_NAMED_VOLUME: Duration = Duration::from_secs(3);
/// Reserved for documentation, so it leads nowhere. `opgen render` gives the same.
const LOAD_BALANCER_ADDRESS: &str = "192.0.2.1";
const VOLUMES: &str = "/api/v1/persistentvolumes";

/// Runs until this is dropped.
pub struct Kubelet {
    are_pods_held: Arc<AtomicBool>,
    _running: Sender<()>,
}

impl Kubelet {
    /// A pod with this in the name or tag of an image never starts, as if it could not be pulled.
    pub const MISSING_IMAGE: &str = "no-such-image";

    /// For every pod, PersistentVolumeClaim and Service of the cluster.
    pub fn start(admin: &Kubectl) -> Result<Self> {
        let api = admin.client()?;
        let (running, stopped) = channel();
        let are_pods_held = Arc::<AtomicBool>::default();
        let hold = are_pods_held.clone();
        std::thread::spawn(move || {
            let mut waiting_since = HashMap::new();
            while stopped.recv_timeout(POLL_EVERY) == Err(RecvTimeoutError::Timeout) {
                // What fails now, as when an object has just changed, is tried again.
                if !hold.load(Ordering::Relaxed) {
                    let _ = run_pods(&api);
                }
                let _ = provide_volumes(&api, &mut waiting_since);
                let _ = give_addresses(&api);
            }
        });
        Ok(Self {
            are_pods_held,
            _running: running,
        })
    }

    /// Keeps new pods from starting, or lets them start again.
    pub fn hold_pods(&self, are_held: bool) {
        self.are_pods_held.store(are_held, Ordering::Relaxed);
    }
}

/// A pod that would be restarted runs for ever, and any other succeeds at once.
fn run_pods(api: &BlockingClient) -> Result<()> {
    let pending = api.get("/api/v1/pods?fieldSelector=status.phase%3DPending")?;
    let pending = list(&pending["items"]).iter();
    for pod in pending.filter(|pod| can_start(pod)) {
        let since = &pod["metadata"]["creationTimestamp"];
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": since});
        let containers = list(&pod["spec"]["containers"]).iter().map(|container| {
            let state = json!({"running": {"startedAt": since}});
            json!({"name": container["name"], "image": container["image"], "ready": true, "state": state})
        });
        let containers = Vec::from_iter(containers);
        let status = if pod["spec"]["restartPolicy"] == "Always" {
            json!({"phase": "Running", "conditions": [ready], "containerStatuses": containers})
        } else {
            json!({"phase": "Succeeded"})
        };
        let path = format!("{}/status", path_of("pods", pod));
        // One pod that has gone, or that a webhook guards, must not hold up the others.
        let _ = api.patch(&path, MERGE_PATCH, &json!({"status": status}));
    }
    Ok(())
}

fn can_start(pod: &Value) -> bool {
    let containers = ["initContainers", "containers"].map(|field| list(&pod["spec"][field]));
    let mut images = containers
        .into_iter()
        .flatten()
        .map(|container| text(&container["image"]));
    pod["metadata"]["deletionTimestamp"].is_null()
        && !images.any(|image| image.contains(Kubelet::MISSING_IMAGE))
}

/// `waiting_since` is by the uid of each pending claim.
fn provide_volumes(
    api: &BlockingClient,
    waiting_since: &mut HashMap<String, Instant>,
) -> Result<()> {
    let claims = api.get("/api/v1/persistentvolumeclaims")?;
    let claims = list(&claims["items"]).iter();
    let earlier = std::mem::take(waiting_since);
    for claim in claims.filter(|claim| claim["status"]["phase"] == "Pending") {
        let uid = text(&claim["metadata"]["uid"]);
        let since = earlier.get(uid).copied().unwrap_or_else(Instant::now);
        waiting_since.insert(uid.to_owned(), since);
        let _ = provide_volume(api, claim, since.elapsed());
    }
    Ok(())
}

fn provide_volume(api: &BlockingClient, claim: &Value, waited: Duration) -> Result<()> {
    let path = path_of("persistentvolumeclaims", claim);
    let metadata = &claim["metadata"];
    let Some(name) = claim["spec"]["volumeName"].as_str() else {
        if awaits_first_consumer(api, claim)? {
            return Ok(());
        }
        let name = text(&metadata["uid"]);
        // It exists already if the claim is merely waiting to be bound.
        let _ = api.create(VOLUMES, &volume_for(claim, name));
        api.patch(&path, MERGE_PATCH, &json!({"spec": {"volumeName": name}}))?;
        return Ok(());
    };
    let volume_path = format!("{VOLUMES}/{name}");
    let volume = api.get(&volume_path)?;
    if volume.is_null() && waited >= WAIT_FOR_NAMED_VOLUME {
        api.create(VOLUMES, &volume_for(claim, name))?;
    } else if volume["spec"]["claimRef"]["uid"] == metadata["uid"] {
        // The binder may have seen the claim before the volume, and would look again only in 15 s.
        let nudge = json!({"annotations": {"opgen/provided-at": metadata["resourceVersion"]}});
        api.patch(&path, MERGE_PATCH, &json!({"metadata": nudge}))?;
    } else if volume["status"]["phase"] == "Released" && !is_taken(api, &volume)? {
        // As an administrator would, or a sample could be applied only once.
        let spec = json!({"claimRef": reference_to(claim)});
        api.patch(&volume_path, MERGE_PATCH, &json!({"spec": spec}))?;
    }
    Ok(())
}

/// Whether the claim's class has its volume made only for a pod, and no pod mounts it.
fn awaits_first_consumer(api: &BlockingClient, claim: &Value) -> Result<bool> {
    let class = text(&claim["spec"]["storageClassName"]);
    let path = format!("/apis/storage.k8s.io/v1/storageclasses/{class}");
    if class.is_empty() || api.get(&path)?["volumeBindingMode"] != "WaitForFirstConsumer" {
        return Ok(false);
    }
    let metadata = &claim["metadata"];
    let namespace = text(&metadata["namespace"]);
    let pods = api.get(&format!("/api/v1/namespaces/{namespace}/pods"))?;
    let mut volumes = list(&pods["items"])
        .iter()
        .flat_map(|pod| list(&pod["spec"]["volumes"]));
    // The claim of an ephemeral volume is owned by its pod, which does not name it.
    let mut owners = list(&metadata["ownerReferences"]).iter();
    Ok(!owners.any(|owner| owner["kind"] == "Pod")
        && !volumes.any(|volume| volume["persistentVolumeClaim"]["claimName"] == metadata["name"]))
}

/// Its phase stays `Released` for a moment after it has been given to a claim.
fn is_taken(api: &BlockingClient, volume: &Value) -> Result<bool> {
    let holder = &volume["spec"]["claimRef"];
    let claim = api.get(&path_of(
        "persistentvolumeclaims",
        &json!({"metadata": holder}),
    ))?;
    Ok(claim["metadata"]["uid"] == holder["uid"])
}

fn volume_for(claim: &Value, name: &str) -> Value {
    let spec = &claim["spec"];
    json!({"metadata": {"name": name}, "spec": {
        "accessModes": list(&spec["accessModes"]),
        "capacity": spec["resources"]["requests"],
        "storageClassName": spec["storageClassName"],
        "volumeMode": spec["volumeMode"],
        "csi": {"driver": "simulated.invalid", "volumeHandle": claim["metadata"]["uid"]},
        "claimRef": reference_to(claim),
    }})
}

fn reference_to(claim: &Value) -> Value {
    let fields = ["namespace", "name", "uid"];
    Value::from_iter(fields.map(|field| (field, claim["metadata"][field].clone())))
}

fn give_addresses(api: &BlockingClient) -> Result<()> {
    let services = api.get("/api/v1/services")?;
    let waiting = list(&services["items"]).iter().filter(|service| {
        service["spec"]["type"] == "LoadBalancer"
            && service["status"]["loadBalancer"]["ingress"][0].is_null()
    });
    let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": LOAD_BALANCER_ADDRESS}]}}});
    for service in waiting {
        let path = format!("{}/status", path_of("services", service));
        let _ = api.patch(&path, MERGE_PATCH, &status);
    }
    Ok(())
}

fn path_of(plural: &str, object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
    format!("/api/v1/namespaces/{namespace}/{plural}/{name}")
}
