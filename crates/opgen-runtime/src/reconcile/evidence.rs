//! What a reconcile has been told by the API server, and what it has only from caches.

use std::sync::Arc;

use tokio::time::Instant;

use crate::{
    cluster::seam::{Query, View},
    object::Object,
};

#[derive(Default)]
pub(super) struct Evidence {
    /// How many children the owner had lost when it was last known to exist.
    pub owner_existed_at: Option<u64>,
    /// What `Watches` were asked for, and what they returned.
    pub watched: Vec<(View, Query, Vec<Arc<Object>>)>,
    /// The children whose versions came from the server during this reconcile.
    pub fresh: Vec<Arc<Object>>,
    /// When the server last agreed with all that was read.
    pub confirmed_at: Option<Instant>,
    /// Whether a delete had to be put off.
    pub was_overtaken: bool,
}
