//! A throwaway control plane on loopback, and an operator on it. It is under `opgen dev`, `opgen verify`, the
//! test kit's `TestEnv` and opgen's own tests.
//!
//! This is no API for operators, and may change in any release. An error that has a cure is a [`Curable`].

mod apply;
pub mod client;
mod cluster;
mod control_plane;
mod curable;
mod fixtures;
mod install;
mod installer;
mod kubectl;
mod kubelet;
mod loopback_identity;
mod manifest;
mod operator;
mod process;
mod programs;
mod webhooks;

pub use apply::{Action, Applied, Refusal};
pub use cluster::OperatorCluster;
pub use control_plane::{Admission, ControlPlane, free_port};
pub use curable::Curable;
pub use fixtures::Fixtures;
pub use install::Install;
pub use installer::Installer;
pub use kubectl::Kubectl;
pub use kubelet::Kubelet;
pub use loopback_identity::LoopbackIdentity;
pub use manifest::Manifest;
pub use operator::{Await, check_argument};
pub use process::{Process, ScratchDir, Tether, output_of, unique_name};
pub use programs::{Platform, Program};
