use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{cluster::api::Api, kind::Kind};

/// What all controllers share of the cluster.
pub(crate) struct Connection {
    /// It writes only while this replica leads.
    pub api: Api,
    /// Set from discovery, before the first reconcile.
    pub kinds_with_status: Mutex<Vec<Kind>>,
    /// Asks for that discovery again.
    pub discovery_doubted: Notify,
    /// The kinds that only optional parameters use.
    pub optional_kinds: Mutex<Vec<(Kind, Served)>>,
    /// Asks for those to be looked for again.
    pub presence_doubted: Notify,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Served {
    No,
    WithoutStatus,
    WithStatus,
}

impl Connection {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            kinds_with_status: Mutex::default(),
            discovery_doubted: Notify::new(),
            optional_kinds: Mutex::default(),
            presence_doubted: Notify::new(),
        }
    }

    pub(super) fn has_optional(&self, kind: &Kind, served: Served) -> bool {
        let kinds = self.optional_kinds.lock();
        kinds.iter().any(|it| it.0 == *kind && it.1 == served)
    }
}
