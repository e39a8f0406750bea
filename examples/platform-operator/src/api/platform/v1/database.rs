//! Run `opgen gen` after changing these types: they are the CRD, and their comments its help.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The desired state.
#[derive(CustomResource, KubeSchema, Clone, Debug, Deserialize, Serialize)]
#[kube(
    group = "platform.example.com",
    version = "v1",
    kind = "Database",
    plural = "databases",
    namespaced,
    status = "DatabaseStatus",
    doc = "A PostgreSQL database, and the role that owns it.",
    printcolumn(name = "Server", type_ = "string", json_path = ".spec.serverRef"),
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
pub struct DatabaseSpec {
    /// The name of a PostgresServer. It cannot be changed.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("cannot be changed"))]
    pub server_ref: String,
    /// The name of the database and of its role. It cannot be changed.
    #[schemars(length(max = 63), pattern(r"^[^\x00-\x1f]+$"))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("cannot be changed"))]
    // PostgreSQL would cut a longer name short, which could make it somebody else's.
    #[x_kube(validation = Rule::new("size(bytes(self)) <= 63").message("is over 63 bytes"))]
    #[x_kube(validation = Rule::new("!self.startsWith('pg_')").message("pg_ is reserved"))]
    pub name: String,
    /// Whether the database and its role are dropped when this object is deleted.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

/// The observed state.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseStatus {
    /// The Secret that has the `host`, `port`, `database`, `username` and `password`.
    pub secret_name: Option<String>,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// Ready, and while that is false, Reconciling or Stalled with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
