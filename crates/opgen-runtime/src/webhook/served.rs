use std::sync::Arc;

use super::registration::Webhook;
use crate::{cluster::seam::View, reconcile::caller::Environment};

/// A webhook, with what its parameters are made from.
pub(crate) struct Served {
    pub(super) webhook: Webhook,
    pub(super) environment: Arc<Environment>,
    views: Vec<View>,
}

impl Served {
    pub fn new(webhook: Webhook, environment: Environment) -> Self {
        Self {
            views: webhook.needs.views(),
            environment: Arc::new(environment),
            webhook,
        }
    }

    /// Waits for the states and caches that this webhook takes, and keeps what that is in `awaited`.
    pub(super) async fn prepared(&self, awaited: &mut String) {
        for (id, name) in &self.webhook.needs.states {
            *awaited = format!("the start-up function that returns {name}");
            self.environment.operator.states.provided(*id).await;
        }
        for view in &self.views {
            *awaited = format!("a list of {}", view.kind.qualified_plural());
            if let Ok(cache) = self.environment.cluster.cache(view) {
                // A later list, as a new leader makes, holds no review up; nor does one that is refused.
                tokio::select! {
                    () = cache.synced() => {}
                    () = cache.caught_up() => {}
                }
            }
        }
    }
}
