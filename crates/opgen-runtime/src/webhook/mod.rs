//! Admission and conversion webhooks, and their certificate.

mod admission;
mod budget;
mod conversion;
mod defaulting;
mod description;
pub(crate) mod direct;
mod drain;
mod findings;
mod function;
mod issuing;
mod registration;
mod request;
mod rotation;
mod routes;
mod scale;
mod served;
mod start;
mod trust;

pub(crate) use description::check;
pub use findings::{Change, Findings};
pub use function::WebhookParam;
pub use registration::{Webhook, recast};
pub use request::{Admission, Operation};
pub(crate) use served::ServedWebhook;
pub(crate) use start::{ServerOptions, start};

#[cfg(test)]
mod tests;
