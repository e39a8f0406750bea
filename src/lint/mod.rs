//! The lints of `gen`: all that it finds wrong, or worth a note, in a project that compiles.
//!
//! Each file under `checks/` declares its lints and holds the code that finds them. The rest of this
//! module runs the checks and prints their findings, and does not change when one is added.

mod check;
mod checks;
mod finding;
mod import;
mod report;
mod run;

pub use import::failed_by;
pub use run::{ask_server, check_project, remind};
