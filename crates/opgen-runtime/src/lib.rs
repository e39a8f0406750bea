//! Runs the controllers of an operator that opgen generated.
//!
//! A reconciler is an async function. Its first parameter is the object, and the others say what it
//! touches. That one declaration gives the handle, the watch, the role rule and the start-up permission
//! check.
//!
//! | To | Take |
//! |---|---|
//! | Make children | [`Owns`], or [`Manages`] where there can be no owner reference |
//! | Read | [`Reads`], [`Follows`], [`Watches`], [`Logs`] |
//! | Change what is not a child | [`Edits`], [`EditsStatus`], [`Deletes`], [`Evicts`], [`Scales`] |
//! | Act in a pod, or as an account | `Exec` (with the feature `exec`), [`Tokens`] |
//! | Report | [`Events`], [`Progress`] |
//! | Use a kind that may not be installed | An `Option` of any that names a kind |
//! | Wake a reconcile | [`Trigger`] |
//! | Do anything else | [`State`], [`kube::Client`] |
//!
//! A [`Task`] and an async [`Webhook`] take those that make sense for them.
//!
//! The runtime writes the status and its conditions, manages finalizers, retries with backoff,
//! prunes children, publishes Events and serves probes and metrics.
//!
//! ```no_run
//! use std::{process::ExitCode, sync::Arc};
//!
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use kube::{CustomResource, ResourceExt};
//! use opgen_runtime::{Controller, Operator, Owns, Result, child_name};
//! use schemars::JsonSchema;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(CustomResource, Clone, Debug, Deserialize, JsonSchema, Serialize)]
//! #[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
//! struct GreetingSpec {
//!     text: String,
//! }
//!
//! async fn reconcile(greeting: Arc<Greeting>, maps: Owns<ConfigMap>) -> Result<()> {
//!     let mut map = ConfigMap::default();
//!     map.metadata.name = Some(child_name(&greeting.name_any(), "text"));
//!     map.data = Some([("text".to_owned(), greeting.spec.text.clone())].into());
//!     maps.apply(map).await?;
//!     Ok(())
//! }
//!
//! #[tokio::main]
//! async fn main() -> ExitCode {
//!     let operator = Operator::new("greeter").crd::<Greeting>();
//!     operator.controller(Controller::typed(reconcile)).run().await
//! }
//! ```

mod cluster;
mod decisions;
mod engine;
mod manager;
mod model;
mod operator;
mod params;
mod preview;
mod reconcile;
mod registry;
mod system;
mod telemetry;
mod webhook;

#[cfg(feature = "exec")]
pub use cluster::exec::ExecOutput;
pub use decisions::{
    pod_template::{PodConfig, PodPrivilege, PodTemplateOverride, roll_on_change},
    readiness::Readiness,
};
pub use manager::{Endpoints, Options, RunningOperator};
pub use model::{
    error::{Error, OrRetry, Result},
    kind::KubeObject,
    limit::Limit,
    names::{child_name, cluster_child_name, label_value, workload_name},
    outcome::{IntoOutcome, Outcome, condition},
    rule::Rule,
};
pub use operator::Operator;
#[doc(hidden)]
pub use operator::unit_testing;
pub use params::*;
pub use reconcile::children::ApplyOptions;
pub use registry::{controller::Controller, handler::Handler, task::Task};
pub use telemetry::{
    metrics::{Counter, Gauge, Histogram, Series},
    redact::password::random_password,
};
pub use webhook::{Admission, Change, Findings, Operation, Webhook, WebhookParam, recast};

// The system's allocator would take a fifth of an operator's CPU time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(test)]
mod tests;
