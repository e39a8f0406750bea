//! Runs the controllers of an operator that opgen generated.
//!
//! A reconciler is an async function. Its first parameter is the object, and the others say what it
//! touches: [`Owns`], [`Reads`], [`Watches`], [`Events`], [`State`] and [`kube::Client`]. That one
//! declaration gives the handle, the watch, the role rule and the start-up permission check.
//!
//! The runtime writes the status and its conditions, manages finalizers, retries with backoff,
//! prunes children, publishes Events and serves probes and metrics. Start at [`Operator`].

mod cluster;
mod controller;
mod decisions;
mod election;
mod engine;
mod error;
mod handler;
mod health;
mod json;
mod kind;
mod manager;
mod metrics;
mod names;
mod object;
mod operator;
mod outcome;
mod panics;
mod params;
mod reconcile;
mod redact;
mod rule;
mod serving;
mod webhook;

pub use controller::Controller;
pub use decisions::readiness::Readiness;
#[doc(hidden)]
pub use decisions::readiness::judge as judge_readiness;
pub use error::{Error, Result};
pub use handler::Handler;
pub use kind::KubeObject;
pub use names::{child_name, label_value};
pub use operator::Operator;
pub use outcome::{IntoOutcome, Outcome, condition};
pub use params::*;
pub use rule::Rule;
pub use webhook::{Change, Findings, Webhook, recast};

// The system's allocator would take a fifth of an operator's CPU time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(test)]
mod tests;
