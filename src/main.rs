//! opgen generates Kubernetes operators in Rust. docs/architecture.md maps the modules.

mod cluster;
mod commands;
mod crd;
mod diagnostic;
mod formats;
mod lint;
mod manifests;
mod model;
mod project;
mod rust;
mod scaffold;
mod system;

use std::{panic::resume_unwind, process::ExitCode};

use clap::Parser;

use system::ui;

/// The parser of Rust recurses. Only the part that is used takes memory.
const STACK_SIZE: usize = 256 << 20;

fn main() -> ExitCode {
    match std::thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(run)
    {
        Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
        Err(_) => run(),
    }
}

fn run() -> ExitCode {
    match commands::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui::error(&error);
            ExitCode::FAILURE
        }
    }
}
