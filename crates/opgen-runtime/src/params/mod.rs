//! The parameters that a reconciler can take.

mod lookups;
mod owns;
mod shared;

pub use lookups::{Reads, Watches};
pub use owns::Owns;
pub use shared::{Events, State};
