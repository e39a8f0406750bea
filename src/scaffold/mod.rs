//! Writes the code that becomes the author's.

mod api;
mod built_in;
mod expected;
mod imported;
mod layout;
mod lockfile;
mod project_files;
mod request;
mod version;
mod webhook;

pub use api::{Certainty, add as api};
pub use built_in::is_built_in;
pub use imported::{ImportRequest, add as imported, select as select_crd};
pub use project_files::{add as project, variables as project_variables};
pub use request::Request;
pub use webhook::{WebhookRequest, add as webhook};
