//! opgen generates Kubernetes operators in Rust. docs/architecture.md maps the modules.

mod cargo;
mod cli;
mod commands;
mod description;
mod diagnostic;
mod disk;
mod fingerprint;
mod manifests;
mod names;
mod plan;
mod project;
mod render;
mod scaffold;
mod source;
mod state;
mod tree;
mod ui;
mod yaml;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match cli::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui::error(&error);
            ExitCode::FAILURE
        }
    }
}
