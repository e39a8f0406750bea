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
use super::{cache::Cache, selection::Selection};
use crate::{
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    /// Those that the controller reconciles.
    Reconciled,
    /// Those with this operator's label. A change to one reconciles its owner.
    Children,
    /// The same objects, of which those count that have a mark and no owner reference.
    Managed,
    /// All of them. A change to one reconciles the objects that depend on it.
    All,
    /// The same, with only the metadata of each.
    Metadata,
    /// The same, with nothing kept: the watch only tells what has changed.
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
    /// An empty name stands for every object of that namespace, and with an empty namespace for all.
    pub key: Key,
    pub labels: Selector,
}

impl Query {
    pub fn of(key: Key) -> Self {
        let labels = Selector::default();
        Self { key, labels }
    }

    /// The labels as the API server takes them. `None` if one comes from a user's text that no label
    /// could have, which the server would refuse or read as further terms.
    pub fn selector(&self) -> Option<String> {
        let is_value = |it: &str| {
            let is_inner = |it: char| "-_.".contains(it);
            it.len() <= 63
                && it
                    .chars()
                    .all(|it| it.is_ascii_alphanumeric() || is_inner(it))
                && it.trim_matches(is_inner) == it
        };
        let is_key = |it: &str| it.splitn(2, '/').all(|it| !it.is_empty() && is_value(it));
        let is_plain = self.labels.clone().into_iter().all(|term| match &term {
            Expression::In(key, values) | Expression::NotIn(key, values) => {
                is_key(key) && !values.is_empty() && values.iter().all(|it| is_value(it))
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
    /// Fails for a view that the controller did not declare.
    fn cache(&self, view: &View) -> Result<&Cache>;

    /// Reconciles the object again when the answer to `query` changes.
    fn depend_on(&self, view: &View, query: Query) -> Result<()>;

    /// Reconciles that object, or all of the kind. False if nothing will be.
    fn wake(&self, kind: &Kind, key: Option<&Key>) -> bool;

    /// How many of the object's children the caches have seen go.
    fn children_lost(&self) -> u64;

    fn has_status_subresource(&self, kind: &Kind) -> bool;

    /// Whether a child counts as ready whatever its status, as no controller is there to write one.
    fn takes_for_ready(&self, _: &Kind, _: &Key) -> bool {
        false
    }

    /// False for an optional kind that is not installed. Fails while the server does not say whether it is.
    fn serves(&self, kind: &Kind) -> Result<bool>;

    /// Whether the object was seen being deleted with `--cascade=orphan`.
    fn saw_orphaning(&self) -> bool {
        false
    }

    /// What any of the operator's caches has with `owner` as its controller.
    fn cached_dependents(&self, owner: &Object) -> Vec<(Kind, Arc<Object>)>;

    /// A kind or its subresources are not what they were found to be.
    fn doubt_discovery(&self);

    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    fn get_with_managed_fields<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Value>;

    /// Asks the server for what a cache should hold. The next reconcile sees at least that.
    fn refresh<'a>(&'a self, view: &'a View, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    /// Likewise: whether the server answers `query` with just what was `read`.
    fn is_still<'a>(
        &'a self,
        view: &'a View,
        query: &'a Query,
        read: &'a [Arc<Object>],
        ignored_uids: &'a [String],
    ) -> Reply<'a, bool>;

    /// What the server has of a view for `query`.
    fn list<'a>(&'a self, view: &'a View, query: &'a Query) -> Reply<'a, Vec<Arc<Object>>>;

    /// What the server has of a kind that the controller does not declare.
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

    /// Server-side apply, to exactly this version of `target`.
    fn apply<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        body: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// A merge patch, to exactly this version of `target`.
    fn merge<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// A merge patch of the runtime's own notes on a child, which no preview or unit test shows.
    fn annotate<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        self.merge(view, target, None, patch)
    }

    /// To whichever version of `target` the server has, unless that has another status.
    fn replace_status<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        status: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// A merge patch of the finalizers and annotations, to exactly this version. It may be what lets a
    /// deleted object go.
    fn set_finalizers<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Of exactly this version.
    fn delete<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        dependents: Dependents,
    ) -> Reply<'a, ()>;

    /// As `merge`, to an object that any of the controller's caches may have, or none. `target` may be
    /// that object's scale.
    fn edit<'a>(
        &'a self,
        kind: &'a Kind,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// Of an object that is not a child.
    fn delete_other<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
        only: Preconditions,
    ) -> Reply<'a, ()>;

    /// Likewise. False if a disruption budget forbids it now.
    fn evict<'a>(&'a self, kind: &'a Kind, key: &'a Key, only: Preconditions) -> Reply<'a, bool>;

    fn get_scale<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    fn request_token<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: Value) -> Reply<'a, Value>;

    fn log<'a>(&'a self, kind: &'a Kind, key: &'a Key, params: &'a LogParams)
    -> Reply<'a, Vec<u8>>;

    #[cfg(feature = "exec")]
    fn exec<'a>(&'a self, pod: &'a Key, command: Command<'a>) -> Reply<'a, ExecOutput>;

    fn publish<'a>(&'a self, namespace: &'a str, event: Value) -> Reply<'a, ()>;

    /// For the author's own requests.
    fn client(&self) -> kube::Client;
}
