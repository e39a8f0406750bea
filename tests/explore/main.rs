//! `opgen verify --explore` and `--against`. A run keeps both cores busy, so the tests take turns.

mod sound;
#[path = "../support/mod.rs"]
mod support;
mod upgrades;
mod zoo;
