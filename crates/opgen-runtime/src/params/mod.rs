//! The parameters that a reconciler can take. Each is one file: its handle, and its `Param` impl,
//! which declares its rules and watches.

mod client;
mod events;
pub(crate) mod needs;
mod owns;
mod param;
mod progress;
mod reads;
mod state;
mod watches;

pub use events::Events;
pub use owns::Owns;
pub use param::Param;
pub use progress::Progress;
pub use reads::Reads;
pub use state::State;
pub use watches::Watches;
