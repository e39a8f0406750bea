//! What one reconcile, or one start-up function, asked of the cluster.

use std::{fmt, sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    cluster::{extent::Extent, seam::Dependents},
    model::{
        kind::Kind,
        object::{Key, Object},
    },
};

pub(crate) type SharedJournal = Arc<Mutex<Journal>>;

#[derive(Default)]
pub(crate) struct Journal {
    /// Those that changed something, except to the status and finalizers of the object being reconciled.
    pub writes: Vec<Write>,
    pub events: Vec<Value>,
    /// Each with its pod.
    pub commands: Vec<(Key, Vec<String>)>,
    /// What it depends on.
    pub reads: Vec<Read>,
    /// The children that were patched, which is how an apply that the server refuses is made acceptable.
    pub(super) amended: Vec<Id>,
    /// Where a dry run could not tell what a real write would do.
    pub doubts: Vec<String>,
}

/// Some objects of one kind, in whichever version.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Read {
    kind: Box<str>,
    group: Box<str>,
    extent: Extent,
}

impl Read {
    pub fn new(kind: &Kind, extent: Extent) -> Self {
        Self {
            kind: kind.name().into(),
            group: kind.group().into(),
            extent,
        }
    }

    /// Every read whose answer can hold the object `id`.
    pub fn all_around(id: &Id) -> impl Iterator<Item = Self> {
        Extent::all_around(&id.key).map(|extent| Self {
            kind: id.kind.clone(),
            group: id.group.clone(),
            extent,
        })
    }
}

/// An object, in whichever version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id {
    pub key: Key,
    pub kind: Box<str>,
    pub group: Box<str>,
}

impl Id {
    pub fn new(kind: &Kind, key: &Key) -> Self {
        Self {
            key: key.clone(),
            kind: kind.name().into(),
            group: kind.group().into(),
        }
    }

    pub fn is_of(&self, kind: &Kind) -> bool {
        kind.is(&self.group, &self.kind)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.key)
    }
}

#[derive(Clone)]
pub(crate) struct Write {
    /// Reconciles run side by side, so the order of their journals is not that of their writes.
    pub at: Instant,
    pub kind: Kind,
    pub key: Key,
    pub verb: Verb,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
    /// The whole child, or a merge patch. Null for a delete.
    pub sent: Value,
    /// Whether later reads show it. Those of the raw client do not.
    pub is_remembered: bool,
}

impl Write {
    pub fn id(&self) -> Id {
        Id::new(&self.kind, &self.key)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    /// Creates or updates a child.
    Apply,
    /// Patches a child, as to adopt it.
    Amend,
    Edit,
    EditStatus,
    Delete(Dependents),
    Evict,
    /// Kubernetes deletes it with its owner.
    Collect,
}
