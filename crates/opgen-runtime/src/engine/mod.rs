//! Runs one controller: from a change in a cache to the writes that answer it.

mod children;
mod drift;
mod events;
mod memory;
mod panics;
mod queue;
mod reconcile;
mod redact;
mod session;
mod status;
mod verdict;
mod worker;

pub(crate) use children::Children;
pub(crate) use drift::drop_nulls;
pub(crate) use events::Severity;
pub(crate) use panics::{caught, caught_now, quiet_caught_panics};
pub(crate) use redact::Redactor;
pub use session::Session;
pub(crate) use status::StatusShape;
pub(crate) use worker::{Context, Worker};
