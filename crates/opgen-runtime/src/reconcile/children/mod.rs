//! An owner's children: reading, applying, judging and deleting them.

mod apply;
mod delete;
mod lookup;
mod options;
mod overwrite;
mod readiness;
mod replace;
mod run_once;
mod volumes;

pub(crate) use apply::{Mode, apply};
pub(crate) use delete::delete;
pub(super) use delete::{delete_marked, prune};
pub(crate) use lookup::Children;
pub use options::ApplyOptions;
pub(crate) use readiness::is_ready;
pub(super) use readiness::readiness_of_all;
pub(crate) use run_once::run_once;
pub(crate) use volumes::apply_growing;

/// Server-side apply needs `create` as well as `patch`.
pub(crate) const VERBS: [&str; 6] = ["create", "delete", "get", "list", "patch", "watch"];
