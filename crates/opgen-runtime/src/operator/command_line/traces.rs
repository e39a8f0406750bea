//! Exports spans over OTLP. The opentelemetry crates read most of the `OTEL_*` variables themselves.

use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::{Level, Metadata};
use tracing_subscriber::{Layer, filter::filter_fn};

use super::logging::AnyLayer;
use crate::model::error::{Error, Result};

pub(super) struct Traces(SdkTracerProvider);

impl Traces {
    /// `None` unless the variables ask for them.
    pub fn start(operator: &'static str, version: &'static str) -> Result<Option<Self>> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        if !is_wanted(variable) {
            return Ok(None);
        }
        let exporter = SpanExporter::builder().build().map_err(|error| {
            Error::terminal(format!(
                "cannot export traces: {error}; check the OTEL_* variables"
            ))
        })?;
        let found = Resource::builder().build();
        let given = |key: &'static str| {
            found
                .get(&key.into())
                .is_some_and(|value| !value.as_str().starts_with("unknown_service"))
        };
        let own = [("service.name", operator), ("service.version", version)];
        let own = own.into_iter().filter(|(key, _)| !given(key));
        let resource =
            Resource::builder().with_attributes(own.map(|(key, value)| KeyValue::new(key, value)));
        let provider = SdkTracerProvider::builder().with_resource(resource.build());
        Ok(Some(Self(provider.with_batch_exporter(exporter).build())))
    }

    pub fn layer(&self) -> AnyLayer {
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer("opgen-runtime"));
        layer.with_filter(filter_fn(is_exported)).boxed()
    }

    /// Sends what is left.
    pub async fn stop(self) {
        // It blocks, and gRPC needs this runtime meanwhile.
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || self.0.shutdown()).await {
            tracing::warn!("cannot export the last traces: {error}");
        }
    }
}

fn is_wanted(variable: impl Fn(&str) -> Option<String>) -> bool {
    let endpoints = [
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    ];
    let is_chosen = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters
            .split(',')
            .any(|exporter| exporter.trim().eq_ignore_ascii_case("otlp")),
        None => endpoints.into_iter().any(|name| variable(name).is_some()),
    };
    is_chosen
        && !variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// The spans of requests and reviews are at the debug level, which keeps them out of the log's lines.
fn is_exported(metadata: &Metadata) -> bool {
    match metadata.target().split("::").next() {
        Some("kube_client") => false,
        Some("opgen_runtime") if metadata.is_span() => true,
        _ => *metadata.level() <= Level::INFO,
    }
}
