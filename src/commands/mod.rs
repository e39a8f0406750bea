//! The command line, and one file for each command.

mod bundle;
mod cli;
mod crd_file;
mod create;
mod create_api;
mod create_webhook;
mod delete;
mod dev;
mod diff_crd;
mod doctor;
mod generate;
mod init;
mod operator_args;
mod output;
mod plan;
mod render;
mod runtime_args;
mod save;
mod upgrade;
mod verify;

pub use cli::Cli;
