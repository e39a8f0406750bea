//! All that a reconcile, and so every handle, can ask of the cluster.

use std::sync::Arc;

use futures::future::BoxFuture;
use kube::{
    api::{DeleteParams, LogParams, Preconditions},
    core::{Expression, Selector, SelectorExt},
};
use serde_json::Value;

#[cfg(feature = "exec")]
use super::exec::{Command, ExecOutput};
use super::{cache::Cache, extent::Extent, selection::Selection};
use crate::model::{
    error::Result,
    kind::Kind,
    object::{Key, Object},
};

/// The API server's answer.
pub(crate) type Reply<'a, T> = BoxFuture<'a, kube::Result<T>>;

/// Some objects of one kind, as one cache holds them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct View {
    pub kind: Kind,
    pub scope: Scope,
}

impl View {
    pub fn new(kind: Kind, scope: Scope) -> Self {
        Self { kind, scope }
    }
}

/// Which objects of its kind a view holds, and what a change to one of them sets off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    /// The objects that the controller reconciles.
    Reconciled,
    /// The children of `Owns`, found by this operator's label. A change to one reconciles its owner.
    Children,
    /// The children of `Manages`. They have the same label, but name their owner in an annotation.
    Managed,
    /// Every object, for `Watches`. A change to one reconciles the objects that have read it.
    All,
    /// Every object, of which only the metadata is kept.
    Metadata,
    /// Every object, for `Follows`. Nothing is kept, and the watch only tells what has changed.
    Followed,
}

impl Scope {
    pub fn has_children(self) -> bool {
        matches!(self, Self::Children | Self::Managed)
    }
}

/// What becomes of the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dependents {
    Deleted,
    /// The object stays until they have gone.
    DeletedFirst,
    Orphaned,
}

impl Dependents {
    pub fn params(self) -> DeleteParams {
        match self {
            Self::Deleted => DeleteParams::background(),
            Self::DeletedFirst => DeleteParams::foreground(),
            Self::Orphaned => DeleteParams::orphan(),
        }
    }
}

/// What a reconcile asks a cache for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Query {
    pub extent: Extent,
    pub labels: Selector,
}

impl Query {
    /// Asks for one object by name.
    pub fn of(key: Key) -> Self {
        Self {
            extent: Extent::Object(key),
            labels: Selector::default(),
        }
    }

    /// Asks for the objects with these labels, in any namespace.
    pub fn labelled(labels: Selector) -> Self {
        Self {
            extent: Extent::Cluster,
            labels,
        }
    }

    /// The label selector as the API server takes it. There is none if a key or value is a text that no label
    /// could have, which the server would refuse or read as further terms.
    pub fn selector(&self) -> Option<String> {
        let is_value = |text: &str| {
            let is_inner = |character: char| "-_.".contains(character);
            text.len() <= 63
                && text
                    .chars()
                    .all(|character| character.is_ascii_alphanumeric() || is_inner(character))
                && text.trim_matches(is_inner) == text
        };
        let is_key = |text: &str| {
            text.splitn(2, '/')
                .all(|part| !part.is_empty() && is_value(part))
        };
        let is_plain = self.labels.clone().into_iter().all(|term| match &term {
            Expression::In(key, values) | Expression::NotIn(key, values) => {
                is_key(key) && !values.is_empty() && values.iter().all(|value| is_value(value))
            }
            Expression::Equal(key, value) | Expression::NotEqual(key, value) => {
                is_key(key) && is_value(value)
            }
            Expression::Exists(key) | Expression::DoesNotExist(key) => is_key(key),
        });
        is_plain.then(|| self.labels.to_string())
    }

    /// Whether the labels of `object` match.
    pub fn selects(&self, object: &Object) -> bool {
        self.labels.selects_all() || self.labels.matches(&object.labels())
    }
}

/// The cluster as one reconcile, or a task or webhook, sees it. No write can reach a new object of its
/// target's name: each names a version or a uid.
pub(crate) trait Cluster: Send + Sync {
    /// The cache behind `view`. It fails for a view that the controller did not declare.
    fn cache(&self, view: &View) -> Result<&Cache>;

    /// Reconciles the object again when the answer to `query` changes.
    fn depend_on(&self, view: &View, query: Query) -> Result<()>;

    /// Queues that object, or without a key, all of the kind. Returns false if nothing will be reconciled.
    fn wake(&self, kind: &Kind, key: Option<&Key>) -> bool;

    /// How many of the object's children the caches have seen go.
    fn children_lost(&self) -> u64;

    fn has_status_subresource(&self, kind: &Kind) -> bool;

    /// Whether a child counts as ready whatever its status, as no controller is there to write one.
    fn takes_for_ready(&self, _: &Kind, _: &Key) -> bool {
        false
    }

    /// Whether `kind` is installed, which an optional one may not be. It fails while the server does not say.
    fn serves(&self, kind: &Kind) -> Result<bool>;

    /// Whether the object was seen being deleted with `--cascade=orphan`.
    fn saw_orphaning(&self) -> bool {
        false
    }

    /// What any of the operator's caches has with `owner` as its controller.
    fn cached_dependents(&self, owner: &Object) -> Vec<(Kind, Arc<Object>)>;

    /// Has discovery run again, as a kind or its subresources are not what they were found to be.
    fn request_rediscovery(&self);

    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    fn get_with_managed_fields<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Value>;

    /// Asks the server for what a cache should hold. The next reconcile sees at least that.
    fn refresh<'a>(&'a self, view: &'a View, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    /// Whether the server answers `query` with just what was `read`. The next reconcile sees any difference.
    fn is_still<'a>(
        &'a self,
        view: &'a View,
        query: &'a Query,
        read: &'a [Arc<Object>],
        ignored_uids: &'a [String],
    ) -> Reply<'a, bool>;

    /// Asks the server, and not the cache, for the objects of `view` that answer `query`.
    fn list<'a>(&'a self, view: &'a View, query: &'a Query) -> Reply<'a, Vec<Arc<Object>>>;

    /// Asks the server for objects of a kind that the controller has no view of.
    fn list_uncached<'a>(
        &'a self,
        kind: &'a Kind,
        selection: Selection,
    ) -> Reply<'a, Vec<Arc<Object>>>;

    /// Fails if the server would refuse to create `body` once its name is free.
    fn check_create<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: &'a Value) -> Reply<'a, ()>;

    /// Fails with 409 if the name is taken. `body` is left as it was.
    fn create<'a>(
        &'a self,
        view: &'a View,
        key: &'a Key,
        body: &'a mut Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Sends a server-side apply to exactly this version of `target`.
    fn apply<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        body: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Sends a merge patch to exactly this version of `target`.
    fn merge<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Sends a merge patch of the runtime's own notes on a child, which no preview or unit test shows.
    fn annotate<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        self.merge(view, target, None, patch)
    }

    /// Writes the status to whichever version of `target` the server has, unless its status has changed.
    fn replace_status<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        status: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Patches the finalizers and annotations of exactly this version. It may be what lets a
    /// deleted object go.
    fn set_finalizers<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Deletes exactly this version of a child.
    fn delete<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        dependents: Dependents,
    ) -> Reply<'a, ()>;

    /// Sends a merge patch to an object that need not be a child. Any of the controller's caches may hold
    /// that object, or none. `target` may be its scale.
    fn edit<'a>(
        &'a self,
        kind: &'a Kind,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Deletes an object that is not a child.
    fn delete_other<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
        only: Preconditions,
    ) -> Reply<'a, ()>;

    /// Evicts a pod. Returns false if a disruption budget forbids that now.
    fn evict<'a>(&'a self, kind: &'a Kind, key: &'a Key, only: Preconditions) -> Reply<'a, bool>;

    fn get_scale<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    fn request_token<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: Value) -> Reply<'a, Value>;

    fn log<'a>(&'a self, kind: &'a Kind, key: &'a Key, params: &'a LogParams)
    -> Reply<'a, Vec<u8>>;

    #[cfg(feature = "exec")]
    fn exec<'a>(&'a self, pod: &'a Key, command: Command<'a>) -> Reply<'a, ExecOutput>;

    fn publish<'a>(&'a self, namespace: &'a str, event: Value) -> Reply<'a, ()>;

    /// The client for the author's own requests.
    fn client(&self) -> kube::Client;
}
