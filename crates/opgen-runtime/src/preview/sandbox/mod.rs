//! Runs the real reconcile on a cluster whose changes are only remembered: offline, or with each
//! write judged by the API server's dry run.

pub(crate) mod backend;
pub(crate) mod dry_run;
pub(crate) mod journal;
mod local;
pub(crate) mod offline;
mod operator;
mod raw_client;
mod recording;
pub(crate) mod runner;
pub(crate) mod world;
mod writer;

pub(crate) use operator::{Obstacle, Sandbox};
