//! A proxy between an operator and a real API server, which misbehaves on request.

mod exchange;
mod fault;
mod injected;
mod proxy;

pub use fault::{Fault, Traffic, Verb};
pub use injected::Injection;
pub use proxy::FaultProxy;
