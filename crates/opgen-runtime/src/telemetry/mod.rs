//! What an operator tells of itself: its readiness and its metrics, and how Secrets are kept out of its words.

pub(crate) mod health;
pub(crate) mod metrics;
pub(crate) mod redact;
