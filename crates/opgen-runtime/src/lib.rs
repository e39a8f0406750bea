//! Runs the controllers of an operator that opgen generated.
//!
//! A reconciler is an async function. Its first parameter is the object, and the others say what it
//! touches: [`Owns`], [`Reads`], [`Watches`], [`Events`], [`State`] and [`kube::Client`]. That one
//! declaration gives the handle, the watch, the role rule and the start-up permission check.
//!
//! The runtime writes the status and its conditions, manages finalizers, retries with backoff,
//! prunes children, publishes Events and serves probes and metrics. Start at [`Operator`].

mod api;
mod cache;
mod controller;
mod engine;
mod error;
mod handler;
mod kind;
mod manager;
mod names;
mod needs;
mod object;
mod operator;
mod outcome;
mod params;
mod readiness;
mod received;
mod webhook;

pub use controller::Controller;
pub use error::{Error, Result};
pub use handler::{Handler, Param};
pub use kind::KubeObject;
pub use names::{child_name, label_value};
pub use needs::Rule;
pub use operator::Operator;
pub use outcome::{IntoOutcome, Outcome, condition};
pub use params::{Events, Owns, Reads, State, Watches};
pub use readiness::Readiness;
#[doc(hidden)]
pub use readiness::judge as judge_readiness;
pub use webhook::{Change, Findings, Webhook, recast};

// The system's allocator would take a fifth of an operator's CPU time.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
