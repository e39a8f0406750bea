//! One reconcile of one object. It reaches the cluster only through the seam, and knows nothing of
//! queues or watches.

pub(crate) mod access;
pub(crate) mod caller;
pub(crate) mod children;
pub(crate) mod conclusion;
mod confirm;
pub(crate) mod edit;
pub(crate) mod events;
mod evidence;
pub(crate) mod failures;
mod finalizers;
pub(crate) mod location;
pub(crate) mod memory;
pub(crate) mod owner;
pub(crate) mod pass;
pub(crate) mod reach;
pub(crate) mod remove;
mod report;
pub(crate) mod session;
pub(crate) mod settings;
pub(crate) mod states;
pub(crate) mod target;
mod transcript;
