//! A project on disk: who owns which file, the changes that wait to be saved, and its build.

mod built;
pub mod cargo;
pub mod changelog;
pub mod checkout;
mod config_edits;
mod earlier;
mod fingerprint;
mod open;
pub mod samples;
mod staged;
mod state;
pub mod templates;

pub use built::{Build, Explained};
pub use earlier::EarlierBuild;
pub use fingerprint::Fingerprint;
pub use open::{DESCRIPTION_FILE, Project};
pub use staged::StagedFiles;
