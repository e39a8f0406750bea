//! The commands, as far as they need no compiler and no cluster. `make test-quick` runs these.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod delete;
mod diff_crd;
mod docs;
mod import;
mod insertion;
mod programs;
mod scaffold;
mod sequences;
mod surroundings;
mod upgrade;
mod webhooks;
