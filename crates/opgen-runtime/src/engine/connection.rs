//! One cluster, as every controller, task and webhook of an operator shares it.

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    cluster::{api::Api, caches::Caches},
    model::kind::Kind,
};

/// It knows nothing of controllers, so an operator could hold one for each cluster that it works on.
pub(crate) struct Connection {
    /// The client of reconciles and leader tasks, which sends no write unless this replica leads.
    pub api: Api,
    /// The client for what every replica does.
    pub ungated_api: Api,
    pub caches: Caches,
    /// The required kinds that have a status subresource. Discovery sets this before the first reconcile.
    pub kinds_with_status: Mutex<Vec<Kind>>,
    /// Asks for the required kinds to be discovered again.
    pub rediscover_required: Notify,
    /// Whether each kind that only optional parameters use is installed.
    pub optional_kinds: Mutex<Vec<(Kind, Served)>>,
    /// The optional kinds of which discovery does not say whether they are installed, each with the error.
    pub undiscovered_kinds: Mutex<Vec<(Kind, String)>>,
    /// Asks for the optional kinds to be discovered again.
    pub rediscover_optional: Notify,
}

/// Whether the API server serves a kind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Served {
    No,
    WithoutStatus,
    WithStatus,
}

impl Connection {
    pub fn new(api: Api, ungated_api: Api, caches: Caches) -> Self {
        Self {
            api,
            ungated_api,
            caches,
            kinds_with_status: Mutex::default(),
            rediscover_required: Notify::new(),
            optional_kinds: Mutex::default(),
            undiscovered_kinds: Mutex::default(),
            rediscover_optional: Notify::new(),
        }
    }

    /// Whether `kind` is optional, and was last found to be `served` in that way.
    pub(super) fn has_optional(&self, kind: &Kind, served: Served) -> bool {
        let kinds = self.optional_kinds.lock();
        kinds
            .iter()
            .any(|(optional, found)| optional == kind && *found == served)
    }
}
