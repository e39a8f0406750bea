//! The process and the machine: background tasks, panics, the HTTP server and its certificate.

pub(crate) mod background;
pub(crate) mod debug_switches;
pub(crate) mod http;
pub(crate) mod panics;
pub(crate) mod tls;
