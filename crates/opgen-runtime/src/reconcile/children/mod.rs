//! An owner's children: reading, applying, judging and deleting them.

mod apply;
mod carried_over;
mod delete;
mod lookup;
mod loss;
pub(super) mod managed_kinds;
mod marks;
mod options;
mod overwrite;
mod prune;
mod readiness;
mod receipt;
mod replace;
mod run_once;
mod volumes;
mod waiting_claims;
mod with_owner;

pub(crate) use apply::Mode;
pub(super) use carried_over::finished_replacements;
pub(crate) use delete::delete;
pub(crate) use lookup::Children;
pub(crate) use marks::apply_and_mark;
pub use options::ApplyOptions;
pub(super) use prune::{awaiting_pruning, held_by_finalizers, prune, unlabel_those_in_use};
pub(crate) use readiness::is_ready;
pub(super) use readiness::readiness_of_all;
pub(crate) use run_once::run_once;
pub(crate) use volumes::apply_growing;
pub(super) use waiting_claims::judge_waiting_claims;
pub(crate) use waiting_claims::rule_for_waiting_claims;
pub(super) use with_owner::{delete_with_owner, remember_orphaning};

/// Server-side apply needs `create` as well as `patch`.
pub(crate) const VERBS: [&str; 6] = ["create", "delete", "get", "list", "patch", "watch"];
