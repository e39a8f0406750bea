//! Lets tests shorten the runtime's deadlines. Release builds never do.

use std::{sync::LazyLock, time::Duration};

/// `duration`, divided by `OPGEN_TIMER_SPEED` in a debug build.
pub(crate) fn scaled(duration: Duration) -> Duration {
    static SPEED: LazyLock<Option<u32>> =
        LazyLock::new(|| std::env::var("OPGEN_TIMER_SPEED").ok()?.parse().ok());
    match cfg!(debug_assertions) {
        true => duration / SPEED.unwrap_or(1).max(1),
        false => duration,
    }
}
