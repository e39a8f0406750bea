//! The author's files: writing, removing and upgrading them.

mod admission;
mod api;
pub mod application;
pub mod built_in;
mod expected;
mod fixture;
mod imported;
mod imported_crate;
mod layout;
mod lockfile;
mod port;
mod pristine;
mod project_files;
mod removal;
mod request;
pub mod upgrade;
mod vendored;
mod version;
mod webhook;

pub use api::{Prediction, add as api};
pub use built_in::is_built_in;
pub use imported::{ImportRequest, add as imported, select as select_crd};
pub use port::ExistingProject;
pub use pristine::files as kind_files;
pub use project_files::{add as project, files as project_files};
pub use removal::{Removal, Selection};
pub use request::Request;
pub use webhook::{WebhookRequest, add as webhook};
