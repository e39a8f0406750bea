//! Admission and conversion webhooks, and their certificate.

mod admission;
mod conversion;
mod defaulting;
mod findings;
mod issuing;
mod registration;
mod rotation;
mod routes;
mod start;
mod trust;

pub use findings::{Change, Findings};
pub(crate) use registration::check;
pub use registration::{Webhook, recast};
pub(crate) use start::{ServerOptions, start};

#[cfg(test)]
mod tests;
