//! Runs one controller against a live cluster: from a change in a cache to a reconcile.

mod dependencies;
mod live;
mod queue;
mod watches;
mod worker;

pub(crate) use live::{Connection, Served};
pub(crate) use worker::Worker;
