//! Runs the operator until the process is told to stop.

use futures::FutureExt;
use tokio::signal::unix::{SignalKind, signal};

use super::config::find_config;
use crate::{
    manager::{self, Options},
    model::error::Result,
    registry::Registry,
};

pub(super) async fn run(operator: Registry, mut options: Options) -> Result<()> {
    let stop = stop_signal()?;
    if !operator.webhooks.is_empty()
        && std::env::var("ENABLE_WEBHOOKS").is_ok_and(|value| value == "false")
    {
        tracing::info!("webhooks are off, as ENABLE_WEBHOOKS is false");
        options = options.webhooks(false);
    }
    let mut running = manager::start(operator, find_config(None)?, options, stop.boxed()).await?;
    running.stopped().await;
    Ok(())
}

/// The handlers are installed at once, so that a signal during start-up is not lost.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}
