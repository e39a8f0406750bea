//! Makes the control plane ready for exploring.

use serde_json::json;

use super::cache::Cache;
use crate::{
    cluster::{
        ApiClient,
        verify::{harness::Harness, operator_process::Role},
    },
    diagnostic::Result,
};

/// The name of the admission policy that limits pods. The server quotes it when it refuses a workload.
pub const POD_LIMIT: &str = "opgen-pod-limit";
const MOST_PODS: u32 = 200;
const STORAGE_CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

pub struct Prepared {
    pub cache: Cache,
    /// Whether each worker can run an operator of its own. That takes our runtime's `--watch-selector`,
    /// and no `--watch-` flag of the author's.
    pub can_share: bool,
}

pub fn prepare(harness: &mut Harness) -> Result<Prepared> {
    let api = harness.bed.cluster.api()?;
    let mut resources = harness.inventory.resources.clone();
    if !resources.iter().any(|resource| resource.is_called("pvc")) {
        resources.extend(
            api.resources()?
                .into_iter()
                .filter(|resource| resource.is_called("pvc")),
        );
    }
    provide_storage_class(&api)?;
    limit_pods(&api)?;
    let cache = Cache::start(api, resources);

    let target = harness.bed.target;
    let can_share = target.build().is_some()
        && harness.knows_intent()
        && !target
            .arguments
            .iter()
            .any(|argument| argument.starts_with("--watch-"));
    if can_share {
        harness.operator.role = Role::BesideWorkers;
    }
    harness.restart()?;
    if !harness.has_samples {
        harness.apply_samples(harness.timeout)?;
    }
    harness.await_rest()?;
    harness.until_none(Harness::unready)?;
    Ok(Prepared { cache, can_share })
}

/// Adds a default storage class that lets claims grow, as most real clusters have one.
fn provide_storage_class(api: &ApiClient) -> Result<()> {
    if api.list(STORAGE_CLASSES)?.is_empty() {
        let annotations = json!({"storageclass.kubernetes.io/is-default-class": "true"});
        let class = json!({
            "metadata": {"name": "standard", "annotations": annotations},
            "provisioner": "simulated.invalid",
            "allowVolumeExpansion": true,
        });
        api.send("POST", STORAGE_CLASSES, &class)?;
    }
    Ok(())
}

/// Makes the server refuse very large workloads. A count may be derived from a field in a way that no
/// small step shows, and millions of pods would exhaust this machine's memory.
fn limit_pods(api: &ApiClient) -> Result<()> {
    let checks = ["replicas", "parallelism"].map(|field| {
        json!({"expression": format!("!has(object.spec.{field}) || object.spec.{field} <= {MOST_PODS}")})
    });
    let workloads = json!({
        "apiGroups": ["apps", "batch"],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["deployments", "jobs", "replicasets", "statefulsets"],
    });
    let policy = json!({"matchConstraints": {"resourceRules": [workloads]}, "validations": checks});
    let binding = json!({"policyName": POD_LIMIT, "validationActions": ["Deny"]});
    for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{plural}");
        api.send(
            "POST",
            &path,
            &json!({"metadata": {"name": POD_LIMIT}, "spec": spec}),
        )?;
    }
    Ok(())
}
