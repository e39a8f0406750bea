use std::sync::Arc;

use super::registration::Webhook;
use crate::reconcile::caller::Environment;

/// A webhook, with what its parameters are made from.
pub(crate) struct ServedWebhook {
    pub(super) webhook: Webhook,
    pub(super) environment: Arc<Environment>,
}

impl ServedWebhook {
    pub fn new(webhook: Webhook, environment: Environment) -> Self {
        let environment = Arc::new(environment);
        Self {
            webhook,
            environment,
        }
    }
}
