//! The process's `tracing` subscriber.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, Registry, filter::Targets, fmt, prelude::*};

use super::flags::{Flags, LogFormat};

pub(super) type AnyLayer = Box<dyn Layer<Registry> + Send + Sync>;

/// `traces` has a filter of its own, so that `--log-level` does not change what is exported.
pub(super) fn start(flags: &Flags, traces: Option<AnyLayer>) {
    let log = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let log: AnyLayer = match flags.log_format {
        LogFormat::Text => log.boxed(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let (registry, filter) = (
        tracing_subscriber::registry(),
        quiet(flags.log_level.clone()),
    );
    // It fails only if `main` has installed a subscriber of its own, which then stays.
    let _ = match traces {
        Some(traces) => (registry.with(vec![log.with_filter(filter).boxed(), traces])).try_init(),
        None => registry.with(log).with(filter).try_init(),
    };
}

/// kube logs every failed request as an error, though the runtime handles and reports each.
pub(super) fn quiet(mut filter: Targets) -> Targets {
    for target in ["kube_client::client", "kube_runtime::watcher"] {
        if !filter.would_enable(target, &tracing::Level::DEBUG) {
            filter = filter.with_target(target, LevelFilter::OFF);
        }
    }
    filter
}
