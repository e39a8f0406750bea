//! The HTTP server under the probes, the metrics and the webhooks.

pub(crate) mod http;
pub(crate) mod tls;
