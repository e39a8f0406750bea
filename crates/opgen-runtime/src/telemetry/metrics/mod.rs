//! What `/metrics` shows: the runtime's metrics, and the author's.

mod authored;
mod built_in;
mod families;

pub use authored::{Counter, Gauge, Histogram, Series};
pub(crate) use built_in::*;
pub(crate) use families::drop_lost_objects;
