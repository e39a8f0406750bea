//! The process around the controllers: flags, checks, leadership, endpoints and shutdown.

mod caches;
mod client;
mod describe;
mod endpoints;
mod flags;
mod health;
mod leader;
pub(crate) mod metrics;
mod migrate;
mod preflight;
mod run;
pub(crate) mod server;
pub(crate) mod tls;

use std::process::ExitCode;

pub(crate) use caches::Caches;
pub(crate) use flags::Flags;
pub(crate) use health::Health;
pub(crate) use metrics::{ControllerMetrics, Ending};

use crate::{Operator, engine::quiet_caught_panics};
use flags::Command;

pub(crate) fn main(operator: Operator) -> impl Future<Output = ExitCode> {
    // Boxed, so that the author's crate does not compile this future again on every edit.
    let work: futures::future::BoxFuture<'static, ExitCode> = Box::pin(dispatch(operator));
    work
}

async fn dispatch(operator: Operator) -> ExitCode {
    let flags = Flags::from_command_line(&operator);
    flags.start_logging();
    quiet_caught_panics();
    // rustls panics if a dependency brings a second provider and none is chosen. The author's
    // choice, if there is one, stays.
    let _ = tls::provider().install_default();
    let result = match flags.command {
        Some(Command::Describe) => describe::print(&operator),
        Some(Command::MigrateStorage) => migrate::run(&operator).await,
        None => run::run(operator, flags).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}
