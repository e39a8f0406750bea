//! What a reconcile has been told by the API server, and what it has only from caches.

use std::{collections::HashMap, sync::Arc};

use tokio::time::Instant;

use crate::{
    cluster::seam::{Query, View},
    model::{
        kind::Kind,
        object::{Key, Object},
    },
};

/// An object that the author read from the API server by name.
#[derive(Clone)]
pub(super) struct Fetched {
    pub kind: Kind,
    pub key: Key,
    pub found: Option<Arc<Object>>,
}

#[derive(Default)]
pub(super) struct Evidence {
    /// How many children the owner had lost when it was last known to exist. If it has lost more since, it
    /// may be being deleted, and the server is asked again before a child is made.
    pub owner_existed_at: Option<u64>,
    /// What `Watches` were asked for, and what they returned.
    pub watched: Vec<(View, Query, Vec<Arc<Object>>)>,
    pub fetched: Vec<Fetched>,
    /// The children whose versions came from the server during this reconcile.
    pub fresh: Vec<Arc<Object>>,
    /// When the server last agreed with all that was read.
    pub confirmed_at: Option<Instant>,
    /// When the server last confirmed the owner's spec, before an edit of another object.
    pub spec_confirmed_at: Option<Instant>,
    /// The latest version of each object that was read or written for an edit, by its collection and key.
    pub edited: HashMap<(String, Key), Arc<Object>>,
    /// Whether a delete had to be put off, because something had changed since it was read.
    pub was_overtaken: bool,
    /// Whether what had changed was more than the owner's metadata or status.
    pub has_outdated_input: bool,
    /// Whether the last confirmation let a delete go ahead although something had changed.
    pub is_overruled: bool,
    /// The uids of what this reconcile has itself deleted or evicted.
    pub removed: Vec<String>,
}

impl Evidence {
    /// An edit of exactly the version that was read does not make that read outdated.
    pub fn note_own_edit(&mut self, before: &Object, after: &Arc<Object>) {
        let watched = self.watched.iter_mut().flat_map(|(_, _, found)| found);
        let fetched = self.fetched.iter_mut().flat_map(|read| &mut read.found);
        for read in watched.chain(fetched) {
            if read.uid == before.uid && read.resource_version == before.resource_version {
                *read = after.clone();
            }
        }
    }
}
