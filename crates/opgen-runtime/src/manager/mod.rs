//! A running operator: its start-up checks, its leadership, its endpoints and its shutdown.
//!
//! Nothing here reads the command line, handles a signal, installs a logger or ends the process. Those
//! belong to whoever calls [`start`].

mod assembly;
pub(crate) mod client;
mod connectivity;
pub(crate) mod discovery;
mod election;
mod endpoint_servers;
mod endpoints;
mod lifecycle;
mod optional_kind;
mod options;
mod preflight;
mod running;
mod tasks;

pub use endpoints::Endpoints;
pub use options::Options;
pub use running::RunningOperator;
pub(crate) use running::start;
