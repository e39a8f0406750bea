//! The part of a cache that one list and watch fills.

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    extent::Extent,
    sync_state::{RelistReason, SyncState},
};

pub(super) struct Informer {
    /// The one namespace that it watches. Without one, it watches the whole cluster.
    pub namespace: Option<String>,
    /// The one name that it watches, as a role that is limited to names allows no more at a time.
    pub name: Option<String>,
    pub sync: Mutex<SyncState>,
    relist_requested: Notify,
}

impl Informer {
    pub fn new(namespace: Option<&str>, name: Option<&str>) -> Self {
        Self {
            namespace: namespace.map(str::to_owned),
            name: name.map(str::to_owned),
            sync: Mutex::new(SyncState::new()),
            relist_requested: Notify::new(),
        }
    }

    /// Whether any object of `extent` is one that it watches.
    pub fn overlaps(&self, extent: &Extent) -> bool {
        self.overlaps_namespace(extent.namespace()) && agree(self.name.as_deref(), extent.name())
    }

    pub fn overlaps_namespace(&self, namespace: Option<&str>) -> bool {
        agree(self.namespace.as_deref(), namespace)
    }

    pub fn request_relist(&self, reason: RelistReason) {
        self.sync.lock().request_relist(reason);
        self.relist_requested.notify_one();
    }

    /// Returns when a list is wanted that has not begun.
    pub async fn relist_requested(&self) {
        while self.sync.lock().requested_relist.is_none() {
            self.relist_requested.notified().await;
        }
    }
}

/// Whether two restrictions leave something in common. `None` restricts nothing.
fn agree(one: Option<&str>, other: Option<&str>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}
