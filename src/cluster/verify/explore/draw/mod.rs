//! Draws cases from a schema and its samples. Nothing here reaches a cluster, or reads a clock.

mod fields;
mod plan;
pub mod pointer;
mod texts;
mod values;

pub use fields::{Field, Source};
pub use plan::{Case, Plan, is_leap};
pub use values::COUNT_STEP;

#[cfg(test)]
mod tests;
