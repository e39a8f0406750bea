//! Run `opgen gen` after changing these types: they are the CRD, and their comments its help.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The desired state.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "apps.example.com",
    version = "v1",
    kind = "MyApp",
    plural = "myapps",
    namespaced,
    status = "MyAppStatus",
    doc = "Runs a container image behind a Service.",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.availableReplicas"
    ),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.status"),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(
        name = "Available",
        type_ = "integer",
        json_path = ".status.availableReplicas"
    ),
    printcolumn(name = "URL", type_ = "string", json_path = ".status.serviceURL"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message",
        priority = 1
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct MyAppSpec {
    /// The pods' `app.kubernetes.io/name` label. Defaults to this object's name.
    #[schemars(length(max = 63), pattern(r"^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$"))]
    pub app_name: Option<String>,
    /// How many pods to run.
    #[serde(default = "default_replicas")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// The container image.
    #[serde(default = "default_image")]
    #[schemars(length(min = 1))]
    pub image: String,
    /// The port that the image listens on, and that the Service offers.
    #[serde(default = "default_port")]
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,
}

/// The observed state.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MyAppStatus {
    /// Running once every pod is up to date and accepts connections.
    pub status: Option<MyAppPhase>,
    /// How many pods accept connections.
    pub available_replicas: Option<i32>,
    /// The host and port of the Service.
    #[serde(rename = "serviceURL")]
    pub service_url: Option<String>,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// Ready, and while that is false, Reconciling or Stalled with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum MyAppPhase {
    Pending,
    Running,
    Stopped,
    Failed,
}

fn default_replicas() -> i32 {
    2
}

fn default_image() -> String {
    "nginx:1.22".to_owned()
}

fn default_port() -> i32 {
    80
}
