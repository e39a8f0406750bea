//! The process's `tracing` subscriber. One that `main` has installed stays.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, Registry, filter::Targets, fmt, prelude::*, registry};

use super::{
    flags::{Flags, Format},
    redacted_log::{RedactedFields, RedactedJson},
};

pub(super) type AnyLayer = Box<dyn Layer<Registry> + Send + Sync>;

pub(super) fn start(flags: &Flags) {
    let _ = registry().with(log(flags)).with(filter(flags)).try_init();
}

/// `traces` has a filter of its own, so that `--log-level` does not change what is exported.
#[cfg(feature = "otlp")]
pub(super) fn start_with(flags: &Flags, traces: AnyLayer) {
    let log = log(flags).with_filter(filter(flags));
    let _ = registry().with(log.and_then(traces)).try_init();
}

fn log(flags: &Flags) -> AnyLayer {
    let mut log = fmt::layer().with_writer(std::io::stderr).with_target(false);
    // Another crate of the project may turn on the feature that makes colour the default.
    if !std::io::stderr().is_terminal() {
        log = log.with_ansi(false);
    }
    match flags.log_format {
        Format::Text => log.fmt_fields(RedactedFields).boxed(),
        Format::Json => {
            let json = log.json().flatten_event(true).with_span_list(false);
            json.with_writer(|| RedactedJson).boxed()
        }
    }
}

fn filter(flags: &Flags) -> Targets {
    let mut filter = flags.log_level.clone();
    // These log every failed request as an error, though the runtime handles and reports each.
    for target in ["kube_client::client", "kube_runtime::watcher"] {
        if !filter.would_enable(target, &tracing::Level::DEBUG) {
            filter = filter.with_target(target, LevelFilter::OFF);
        }
    }
    filter
}
