//! The parameters that a reconciler can take. Each is one file: its handle, and its `Param` impl,
//! which declares its rules and watches.

mod client;
mod deletes;
mod edits;
mod edits_status;
mod events;
mod evicts;
#[cfg(feature = "exec")]
mod exec;
mod follows;
mod logs;
mod manages;
pub(crate) mod needs;
mod optional;
mod owns;
mod param;
mod progress;
mod reads;
mod scales;
mod state;
mod target;
mod tokens;
mod trigger;
mod watches;
mod workloads;

pub use deletes::Deletes;
pub use edits::Edits;
pub use edits_status::EditsStatus;
pub use events::Events;
pub use evicts::Evicts;
#[cfg(feature = "exec")]
pub use exec::Exec;
pub use follows::Follows;
pub use logs::Logs;
pub use manages::Manages;
pub use owns::Owns;
pub use param::{KindParam, Param, TaskParam};
pub use progress::Progress;
pub use reads::Reads;
pub use scales::Scales;
pub use state::State;
pub use target::Target;
pub use tokens::Tokens;
pub use trigger::Trigger;
pub use watches::Watches;
