//! All that the author has registered with an [`Operator`](crate::Operator).

pub(crate) mod controller;
pub(crate) mod handler;
pub(crate) mod own_flags;
pub(crate) mod ports;
mod registrations;
pub(crate) mod task;

pub(crate) use registrations::{Crd, Registry};

#[cfg(test)]
mod tests;
