//! Run `opgen gen` after changing these types: they are the CRD, and their comments its help.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the server is, and how to log in.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "platform.example.com",
    version = "v1",
    kind = "PostgresServer",
    plural = "postgresservers",
    status = "PostgresServerStatus",
    doc = "A PostgreSQL server in which Databases can be created.",
    printcolumn(name = "Host", type_ = "string", json_path = ".spec.host"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.version"),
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
pub struct PostgresServerSpec {
    /// A host name or an IP address.
    #[schemars(length(max = 253), pattern("^[-A-Za-z0-9.:]+$"))]
    pub host: String,
    /// The TCP port.
    #[serde(default = "default_port")]
    #[schemars(range(min = 1))]
    pub port: u16,
    /// A Secret with the `username` and `password` of a superuser.
    pub admin_secret_ref: SecretRef,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's namespace.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: String,
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// The observed state.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PostgresServerStatus {
    /// The version of PostgreSQL.
    pub version: Option<String>,
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// Ready, and while that is false, Reconciling or Stalled with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

fn default_port() -> u16 {
    5432
}
