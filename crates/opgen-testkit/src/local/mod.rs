//! A throwaway control plane on loopback. opgen and its own tests use it too.

mod control_plane;
pub mod faults;
mod kubectl;
mod process;
mod programs;

pub use control_plane::{ControlPlane, free_port};
pub use kubectl::Kubectl;
pub use process::{Process, ScratchDir, output_of, unique_name};
pub use programs::{Installer, Program};
