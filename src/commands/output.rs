//! The values of `--output`.

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Output {
    Text,
    Json,
}
