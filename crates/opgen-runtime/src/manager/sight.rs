//! Whether this replica can see the cluster. One that cannot is not ready, and does not lead.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use crate::{cluster::cache::Cache, health::Health, metrics, timers::scaled};

/// How long a cache may be unable to list.
const BLIND_AFTER: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Keeps `/readyz` and the metrics up to date.
pub(super) async fn report(caches: Vec<Arc<Cache>>, health: Arc<Health>) {
    loop {
        let unseen = unseen(&caches);
        metrics::set_blind_watches(unseen.len());
        let problem = |plural| {
            format!(
                "cannot see {plural}: no list has succeeded for {} s; the log says why",
                BLIND_AFTER.as_secs()
            )
        };
        health.report("sight", unseen.into_iter().map(problem).collect());
        sleep(scaled(LOOK_EVERY)).await;
    }
}

/// Returns the kinds that it cannot see, once there are any.
pub(super) async fn lost(caches: &[Arc<Cache>]) -> String {
    loop {
        match unseen(caches).join(", ") {
            none if none.is_empty() => sleep(scaled(LOOK_EVERY)).await,
            kinds => return kinds,
        }
    }
}

fn unseen(caches: &[Arc<Cache>]) -> Vec<String> {
    let blind = caches
        .iter()
        .filter(|it| it.blind_for() >= scaled(BLIND_AFTER));
    blind.map(|cache| cache.kind.qualified_plural()).collect()
}
