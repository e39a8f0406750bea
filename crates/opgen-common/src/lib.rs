//! What opgen, the runtime and the test kit must agree on. Each thing here has no second copy in any of them.
//!
//! This is no API for operators, and may change in any release.

pub mod causes;
pub mod debug_switches;
pub mod defaulting;
pub mod description;
pub mod discovery;
pub mod irreplaceable;
pub mod json;
pub mod kubeconfig;
pub mod manifest;
pub mod readiness;
pub mod stored;
pub mod transcript;
pub mod yaml;
