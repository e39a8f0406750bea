//! The commands that work against an API server, and the client and local cluster under them.

mod client;
mod dev_cluster;
mod discovery;
pub mod doctor;
mod object;
pub mod verify;

pub use client::ApiClient;
pub use dev_cluster::{DevCluster, Launch};
pub use object::{condition, is_deleting, is_of_operator, name, namespace, revision, title, uid};
pub use opgen_common::discovery::Resource;
// The runtime judges by the same function, so `doctor` and a `Ready` condition never disagree.
pub use opgen_common::readiness::{Verdict as Readiness, judge as readiness};
