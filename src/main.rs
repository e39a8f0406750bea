//! opgen generates Kubernetes operators in Rust. docs/architecture.md maps the modules.

mod cluster;
mod commands;
mod crd;
mod diagnostic;
mod formats;
mod manifests;
mod model;
mod project;
mod rust;
mod scaffold;
mod system;

use std::process::ExitCode;

use clap::Parser;

use system::ui;

fn main() -> ExitCode {
    match commands::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui::error(&error);
            ExitCode::FAILURE
        }
    }
}
