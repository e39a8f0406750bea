//! Whether this replica can see the cluster. One that cannot list a required kind is not ready. One
//! that can list no kind at all does not lead, as another replica may still reach the API server.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use crate::{cluster::cache::Cache, health::Health, kind::Kind, metrics, timers::scaled};

/// How long a cache may be unable to list.
const BLIND_AFTER: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Keeps `/readyz` and the metrics up to date.
pub(super) async fn report(
    caches: Vec<Arc<Cache>>,
    optional_kinds: Vec<Kind>,
    health: Arc<Health>,
) {
    loop {
        let mut unseen = Vec::from_iter(caches.iter().filter(|cache| is_blind(cache)));
        metrics::set_blind_watches(unseen.len());
        unseen.retain(|cache| !optional_kinds.contains(&cache.kind));
        let unseen = unseen.iter().map(|cache| cache.kind.qualified_plural());
        let problem = |plural| {
            format!(
                "cannot see {plural}: no list has succeeded for {} s; the log says why",
                BLIND_AFTER.as_secs()
            )
        };
        health.report("sight", unseen.map(problem).collect());
        sleep(scaled(LOOK_EVERY)).await;
    }
}

/// Returns once the API server has been out of reach for a while.
pub(super) async fn lost(caches: &[Arc<Cache>]) {
    while !(is_out_of_reach(caches)
        && caches
            .iter()
            .all(|cache| cache.is_suspended() || is_blind(cache)))
    {
        sleep(scaled(LOOK_EVERY)).await;
    }
}

pub(super) async fn regained(caches: &[Arc<Cache>]) {
    while is_out_of_reach(caches) {
        sleep(scaled(LOOK_EVERY)).await;
    }
}

/// The outage of a single kind says nothing of the server, and nor does that of custom kinds alone, which
/// one broken conversion webhook can cause. Every replica would meet the same.
fn is_out_of_reach(caches: &[Arc<Cache>]) -> bool {
    let installed = Vec::from_iter(caches.iter().filter(|cache| !cache.is_suspended()));
    installed.iter().all(|cache| cache.is_out())
        && installed.iter().any(|cache| !cache.kind.is_custom())
        && installed
            .windows(2)
            .any(|pair| pair[0].kind != pair[1].kind)
}

fn is_blind(cache: &Cache) -> bool {
    cache.blind_for() >= scaled(BLIND_AFTER)
}
