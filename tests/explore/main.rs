//! `opgen verify --explore` and `--against`. A run keeps both cores busy, so the tests take turns.

mod sound;
use opgen_test_support as support;
mod upgrades;
mod zoo;
