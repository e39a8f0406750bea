//! `opgen verify --explore` starts many short-lived operators side by side. Release builds are never one.

use std::sync::LazyLock;

/// Such an operator takes its permissions as checked, and caches only the children that its
/// `--watch-selector` matches.
pub(crate) fn is_one_of_many() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| std::env::var_os("OPGEN_EXPLORING").is_some());
    cfg!(debug_assertions) && *IS_SET
}
