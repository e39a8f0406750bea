//! This machine: its files, its terminal and its programs.

pub mod disk;
pub mod git;
pub mod rustfmt;
pub mod ui;
