//! All that a reconcile, and so every handle, can ask of the cluster.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::cache::Cache;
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
    /// All of them. A change to one reconciles the objects that depend on it.
    All,
}

/// The cluster as one reconcile sees it. No write can reach a new object of its target's name:
/// each names a version or a uid.
pub(crate) trait Cluster: Send + Sync {
    /// Fails for a view that the controller did not declare.
    fn cache(&self, view: &View) -> Result<&Cache>;

    /// Reconciles the object again when `target` changes. An empty name stands for every object of
    /// that namespace, and with an empty namespace for all.
    fn depend_on(&self, view: &View, target: Key) -> Result<()>;

    /// How many of the object's children the caches have seen go.
    fn children_lost(&self) -> u64;

    fn has_status_subresource(&self, kind: &Kind) -> bool;

    /// A kind's subresources are not what they were found to be.
    fn doubt_discovery(&self);

    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    fn get_with_managed_fields<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Value>;

    /// Asks the server for what a cache should hold. The next reconcile sees at least that.
    fn refresh<'a>(&'a self, view: &'a View, key: &'a Key) -> Reply<'a, Option<Arc<Object>>>;

    /// Likewise, for a `target` as `depend_on` takes it: whether the server has just what was `read`.
    fn is_still<'a>(
        &'a self,
        view: &'a View,
        target: &'a Key,
        read: &'a [Arc<Object>],
    ) -> Reply<'a, bool>;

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

    /// To whichever version of `target` the server has, unless that has another status.
    fn replace_status<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        status: Value,
    ) -> Reply<'a, Arc<Object>>;

    /// To exactly this version. It may be what lets a deleted object go.
    fn set_finalizers<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        finalizers: &[&str],
    ) -> Reply<'a, Arc<Object>>;

    /// Of exactly this version.
    fn delete<'a>(&'a self, view: &'a View, target: &'a Arc<Object>) -> Reply<'a, ()>;

    fn publish<'a>(&'a self, namespace: &'a str, event: Value) -> Reply<'a, ()>;

    /// For the author's own requests.
    fn client(&self) -> kube::Client;
}
