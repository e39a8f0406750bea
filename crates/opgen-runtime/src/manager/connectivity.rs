//! Whether this replica can reach the cluster. One that cannot list a required kind is not ready. One
//! that can list no kind at all does not lead, as another replica may still reach the API server.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use crate::{
    cluster::{cache::Cache, caches::Caches},
    engine::Connection,
    model::kind::Kind,
    system::debug_switches::scaled,
    telemetry::health::Health,
};

/// How long the lists of a cache may fail before it counts as unlistable.
const UNLISTABLE_AFTER: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Keeps `/readyz` and the metrics up to date.
pub(super) async fn report(
    connection: Arc<Connection>,
    optional_kinds: Vec<Kind>,
    health: Arc<Health>,
) {
    loop {
        let mut unlistable = connection.caches.all();
        unlistable.retain(|cache| is_unlistable(cache));
        connection
            .api
            .metrics
            .set_unlistable_caches(unlistable.len());
        unlistable.retain(|cache| !optional_kinds.contains(&cache.kind));
        let problems = unlistable.into_iter().map(|cache| {
            format!(
                "cannot see {}: no list has succeeded for {} s; the log says why",
                cache.kind.qualified_plural(),
                UNLISTABLE_AFTER.as_secs()
            )
        });
        health.report("unlistable caches", problems.collect());
        sleep(scaled(LOOK_EVERY)).await;
    }
}

/// Returns once the API server has been out of reach for a while.
pub(super) async fn lost(caches: &Caches) {
    let has_lasted = || {
        caches
            .all()
            .iter()
            .all(|cache| cache.is_suspended() || is_unlistable(cache))
    };
    while !(is_out_of_reach(caches) && has_lasted()) {
        sleep(scaled(LOOK_EVERY)).await;
    }
}

/// Returns once the API server is not out of reach.
pub(super) async fn regained(caches: &Caches) {
    while is_out_of_reach(caches) {
        sleep(scaled(LOOK_EVERY)).await;
    }
}

/// The outage of a single kind says nothing of the server, and nor does that of custom kinds alone, which
/// one broken conversion webhook can cause. Every replica would meet the same.
fn is_out_of_reach(caches: &Caches) -> bool {
    let mut installed = caches.all();
    installed.retain(|cache| !cache.is_suspended());
    installed.iter().all(|cache| cache.is_unavailable())
        && installed.iter().any(|cache| !cache.kind.is_custom())
        && installed
            .windows(2)
            .any(|pair| pair[0].kind != pair[1].kind)
}

fn is_unlistable(cache: &Cache) -> bool {
    cache.unlistable_for() >= scaled(UNLISTABLE_AFTER)
}
