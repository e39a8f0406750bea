//! Unit tests of reconcilers and webhooks, with no program and no network.

mod env;
mod failure;
mod reconciled;
mod review;

pub use env::UnitEnv;
pub use failure::Failure;
pub use opgen_runtime::unit_testing::Call;
pub use reconciled::{Event, ReconcileError, Reconciled};
pub use review::Review;

#[cfg(test)]
mod tests;
