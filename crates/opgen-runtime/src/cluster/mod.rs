//! Reaching the cluster: the seam that reconciles go through, the requests, and the caches.

pub(crate) mod api;
pub(crate) mod cache;
pub(crate) mod caches;
pub(crate) mod connections;
#[cfg(feature = "exec")]
pub(crate) mod exec;
pub(crate) mod freshness;
pub(crate) mod gate;
pub(crate) mod seam;
pub(crate) mod selection;
mod store;
pub(crate) mod subresources;
pub(crate) mod watcher;
