//! What `opgen verify` and opgen's own tests can ask of a debug build. A release build ignores all of it.

use std::{str::FromStr, sync::LazyLock, time::Duration};

use opgen_common::debug_switches::{EXPLORING, TIMER_SPEED};

/// `duration`, shortened as a test has asked.
pub(crate) fn scaled(duration: Duration) -> Duration {
    static SPEED: LazyLock<Option<u32>> = LazyLock::new(|| switch(TIMER_SPEED));
    SPEED.map_or(duration, |speed| duration / speed.max(1))
}

/// Whether this is one of the many short-lived operators that `opgen verify --explore` runs side by side.
/// Such a one takes its permissions as checked, and caches only the children that `--watch-selector` matches.
pub(crate) fn is_explore_worker() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| switch::<String>(EXPLORING).is_some());
    *IS_SET
}

/// The value of that environment variable, in a debug build.
pub(crate) fn switch<T: FromStr>(variable: &str) -> Option<T> {
    if cfg!(debug_assertions) {
        std::env::var(variable).ok()?.parse().ok()
    } else {
        None
    }
}
