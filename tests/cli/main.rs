//! The commands, and the code that they generate.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod delete;
mod distribution;
mod docs;
mod gate;
mod generate;
mod import;
mod insertion;
mod programs;
mod scaffold;
mod sequences;
mod surroundings;
mod upgrade;
mod webhooks;
