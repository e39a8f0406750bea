//! The runtime under races, kills and load. Each test has a control plane to itself.

#[path = "../support/mod.rs"]
mod support;

mod campaign;
mod convergence;
mod deadlines;
mod leadership;
mod planning;
mod reviews;
mod verify;
