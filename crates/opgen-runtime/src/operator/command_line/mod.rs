//! [`Operator::run`](crate::Operator::run): all that makes an operator a program of its own. It owns the
//! arguments, the environment, the signals, the log and the exit code, and it has the subcommands.

mod config;
mod describe;
pub(crate) mod flags;
mod logging;
mod migrate;
mod plan;
mod redacted_log;
mod render;
mod serve;
#[cfg(feature = "otlp")]
mod traces;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::{
    model::error::Result,
    registry::{Registry, own_flags},
    system::{panics::quiet_caught_panics, tls},
};
use config::find_config;
use flags::{Command, Flags};

pub(crate) fn main(operator: Registry) -> impl Future<Output = ExitCode> {
    // Boxed, so that the author's crate does not compile this future again on every edit.
    let work: futures::future::BoxFuture<'static, ExitCode> = Box::pin(exit_code(operator));
    work
}

async fn exit_code(mut operator: Registry) -> ExitCode {
    let command = Flags::command()
        .name(operator.name)
        .version(operator.version);
    let command = match own_flags::extended(command, &operator.flags) {
        Ok(command) => command,
        Err(fault) => {
            eprintln!("error: {fault}");
            return ExitCode::FAILURE;
        }
    };
    let matches = command.clone().get_matches();
    let flags = Flags::from_matches(&matches);
    if flags.previews() {
        // A preview runs the author's code, so clap is to name any required flag that is missing.
        command.subcommand_negates_reqs(false).get_matches();
    } else {
        drop(command);
    }
    for own in &operator.flags {
        if flags.command.is_none() || flags.previews() {
            let value = (own.parse)(&matches).unwrap_or_else(|error| error.exit());
            operator.states.insert(own.id, value);
        } else {
            operator.states.expect(own.id);
        }
    }
    tls::install_provider();
    quiet_caught_panics();
    let previews = flags.previews();
    match observed(operator, flags).await {
        Ok(code) => code,
        Err(error) if previews => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(not(feature = "otlp"))]
async fn observed(operator: Registry, flags: Flags) -> Result<ExitCode> {
    logging::start(&flags);
    dispatch(operator, flags).await
}

#[cfg(feature = "otlp")]
async fn observed(operator: Registry, flags: Flags) -> Result<ExitCode> {
    let traces = match flags.command {
        None => traces::Traces::start(operator.name, operator.version),
        Some(_) => Ok(None),
    };
    let Ok(Some(traces)) = traces else {
        logging::start(&flags);
        traces?;
        return dispatch(operator, flags).await;
    };
    logging::start_with(&flags, traces.layer());
    let result = dispatch(operator, flags).await;
    traces.stop().await;
    result
}

async fn dispatch(operator: Registry, flags: Flags) -> Result<ExitCode> {
    let options = flags.options.checked()?;
    match &flags.command {
        Some(Command::Describe) => describe::print(&operator.completed()?)?,
        Some(Command::MigrateStorage) => migrate::run(&operator, find_config(None)?).await?,
        Some(Command::Plan(asked)) => {
            return plan::run(operator.completed()?, &options, asked).await;
        }
        Some(Command::Render) => render::run(operator.completed()?, &options).await?,
        None => serve::run(operator.completed()?, options).await?,
    }
    Ok(ExitCode::SUCCESS)
}
