//! What a project was asked to contain, and what its operator says of itself.

pub mod config;
pub mod description;
mod description_formats;
pub mod former_rules;
pub mod names;
pub mod rule;
pub mod runtime_source;
pub mod verify;
