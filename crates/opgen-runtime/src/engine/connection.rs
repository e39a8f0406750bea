use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::queue::{Priority, Queue};
use crate::{
    cluster::{api::Api, cache::Cache},
    kind::Kind,
    object::Key,
};

/// What all controllers share of the cluster.
pub(crate) struct Connection {
    /// It writes only while this replica leads.
    pub api: Api,
    /// For what every replica does.
    pub ungated_api: Api,
    /// The objects of each controller, and its queue.
    pub(super) controllers: Mutex<Vec<(Arc<Cache>, Arc<Queue>)>>,
    /// Set from discovery, before the first reconcile.
    pub kinds_with_status: Mutex<Vec<Kind>>,
    /// Asks for that discovery again.
    pub discovery_doubted: Notify,
    /// The kinds that only optional parameters use.
    pub optional_kinds: Mutex<Vec<(Kind, Served)>>,
    /// Those of them of which discovery does not say whether they are installed, and why.
    pub undiscovered_kinds: Mutex<Vec<(Kind, String)>>,
    /// Those of every controller, task and webhook.
    pub caches: Mutex<Vec<Arc<Cache>>>,
    /// Asks for the optional kinds to be looked for again.
    pub presence_doubted: Notify,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Served {
    No,
    WithoutStatus,
    WithStatus,
}

impl Connection {
    pub fn new(api: Api, ungated_api: Api) -> Self {
        Self {
            api,
            ungated_api,
            controllers: Mutex::default(),
            kinds_with_status: Mutex::default(),
            discovery_doubted: Notify::new(),
            optional_kinds: Mutex::default(),
            undiscovered_kinds: Mutex::default(),
            caches: Mutex::default(),
            presence_doubted: Notify::new(),
        }
    }

    /// Whether a controller of that kind, in any version, has no such object.
    pub fn has_lost(&self, kind: &Kind, key: &Key) -> bool {
        (self.controller_of(kind)).is_some_and(|it| !it.0.is_behind() && it.0.get(key).is_none())
    }

    pub(super) fn wake(&self, kind: &Kind, key: Option<&Key>) -> bool {
        let Some((cache, queue)) = self.controller_of(kind) else {
            return false;
        };
        let objects = key.map_or_else(|| cache.list(""), |key| Vec::from_iter(cache.get(key)));
        let priority = key.map_or(Priority::Backlog, |_| Priority::Fresh);
        objects.iter().for_each(|it| queue.wake(&it.key, priority));
        queue.is_open() && (key.is_none() || !objects.is_empty())
    }

    fn controller_of(&self, kind: &Kind) -> Option<(Arc<Cache>, Arc<Queue>)> {
        let controllers = self.controllers.lock();
        let found = (controllers.iter()).find(|it| it.0.kind.is(kind.group(), kind.name()));
        found.cloned()
    }

    pub(super) fn has_optional(&self, kind: &Kind, served: Served) -> bool {
        let kinds = self.optional_kinds.lock();
        kinds.iter().any(|it| it.0 == *kind && it.1 == served)
    }
}
