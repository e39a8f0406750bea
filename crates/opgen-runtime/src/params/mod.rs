//! The parameters that a reconciler can take. Each is one file: its handle, and its `Param` impl,
//! which declares its rules and watches.

mod client;
mod events;
mod follows;
pub(crate) mod needs;
mod optional;
mod owns;
mod param;
mod progress;
mod reads;
mod state;
mod watches;

pub use events::Events;
pub use follows::Follows;
pub use owns::Owns;
pub use param::{KindParam, Param};
pub use progress::Progress;
pub use reads::Reads;
pub use state::State;
pub use watches::Watches;
