//! opgen generates Kubernetes operators in Rust. docs/architecture.md maps the modules.

mod cargo;
mod check;
mod cli;
mod cluster;
mod commands;
mod compat;
mod crd_file;
mod description;
mod diagnostic;
mod digest;
mod disk;
mod doctor;
mod fingerprint;
mod git;
mod import;
mod lint;
mod manifests;
mod names;
mod plan;
mod project;
mod project_file;
mod render;
mod replay;
mod scaffold;
mod schema;
mod source;
mod state;
mod tree;
mod ui;
mod upgrade;
mod verify;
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
