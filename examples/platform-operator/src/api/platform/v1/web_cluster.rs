//! Run `opgen gen` after changing these types: they are the CRD, and their comments its help.

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Condition};
use kube::{CustomResource, KubeSchema};
use opgen_runtime::PodTemplateOverride;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The desired state.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "platform.example.com",
    version = "v1",
    kind = "WebCluster",
    plural = "webclusters",
    namespaced,
    status = "WebClusterStatus",
    doc = "Runs nginx, with a volume for each pod.",
    printcolumn(name = "Version", type_ = "string", json_path = ".spec.version"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct WebClusterSpec {
    /// A tag of the nginx image. Before any pod gets a new one, a Job checks that it accepts the configuration.
    #[schemars(pattern(r"^\w[-\w.]{0,127}$"))]
    pub version: String,
    /// How many pods to run. With `autoscaled`, how many to start with.
    #[serde(default = "default_replicas")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// Leaves the number of pods to an autoscaler of the StatefulSet.
    #[serde(default)]
    pub autoscaled: bool,
    /// Directives for nginx's `server` block.
    #[serde(default)]
    pub config: String,
    /// A Secret with `tls.crt` and `tls.key`, with which to serve HTTPS too.
    #[schemars(length(min = 1, max = 253))]
    pub tls_secret_name: Option<String>,
    /// Each pod's volume, from which it serves files.
    pub storage: Storage,
    /// Merged into the pod template. The container is called `nginx`.
    pub pod_template: Option<PodTemplateOverride>,
}

#[derive(KubeSchema, Clone, Debug, Deserialize, Serialize)]
// The field's own rule is not run when it comes or goes.
#[x_kube(validation = Rule::new("has(self.storageClassName) == has(oldSelf.storageClassName)")
    .message("storageClassName cannot be changed"))]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// It can grow if the StorageClass allows that, but never shrink.
    #[x_kube(validation = Rule::new("quantity(string(self)).isGreaterThan(quantity('0'))")
        .message("must be above zero"))]
    pub size: Quantity,
    /// Defaults to the cluster's default StorageClass. It cannot be changed.
    #[schemars(length(max = 253), pattern(r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$"))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("cannot be changed"))]
    pub storage_class_name: Option<String>,
}

/// The observed state.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebClusterStatus {
    /// The pods that exist, by name.
    #[serde(default)]
    pub pods: Vec<PodSummary>,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// Ready, and while that is false, Reconciling or Stalled with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct PodSummary {
    /// The pod's name.
    pub name: String,
    /// Whether it accepts connections.
    pub ready: bool,
}

fn default_replicas() -> i32 {
    2
}
