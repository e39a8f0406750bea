//! `opgen verify` at length. A run keeps both cores busy, so the tests take turns.

use opgen_test_support as support;

mod evidence;
mod programs;
mod sound;
mod upgrades;
mod zoo;
