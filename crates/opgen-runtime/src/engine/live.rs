//! The live back end of the seam: real requests, and caches that watches keep filled.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{queue::Version, watches::Watches};
use crate::{
    cluster::{
        api::Api,
        cache::Cache,
        seam::{Cluster, Reply, Scope, View},
    },
    error::Result,
    kind::Kind,
    object::{Key, Object},
};

/// How long a finished reconcile waits for the caches to show its writes. Past that the next one
/// may see old copies, which the preconditions on every write make harmless.
const CACHE_TIMEOUT: Duration = Duration::from_secs(5);

/// What all controllers share of the cluster.
pub(crate) struct Connection {
    /// It writes only while this replica leads.
    pub api: Api,
    /// Set from discovery, before the first reconcile.
    pub kinds_with_status: OnceLock<Vec<Kind>>,
}

/// The cluster for one reconcile of `object`.
pub(super) struct Live {
    connection: Arc<Connection>,
    watches: Arc<Watches>,
    object: Key,
    writes: Mutex<Vec<(Arc<Cache>, Write)>>,
}

enum Write {
    /// The new version.
    Stored(Arc<Object>),
    /// The version that was deleted, or that lost a finalizer on its way out.
    Removed(Arc<Object>),
}

impl Live {
    pub fn new(connection: Arc<Connection>, watches: Arc<Watches>, object: Key) -> Self {
        Self {
            connection,
            watches,
            object,
            writes: Mutex::default(),
        }
    }

    /// Waits for the caches to show this reconcile's writes, and returns the versions that it made.
    pub async fn await_own_writes(&self) -> Vec<Version> {
        let writes = std::mem::take(&mut *self.writes.lock());
        let shown = writes.iter().map(|(cache, write)| async move {
            match write {
                Write::Stored(object) => cache.caught_up_with(object).await,
                Write::Removed(object) => cache.moved_past(object).await,
            }
        });
        if timeout(CACHE_TIMEOUT, join_all(shown)).await.is_err() {
            tracing::debug!("the caches lag behind the writes for {}", self.object);
        }
        let versions = writes.iter().filter_map(|(_, write)| match write {
            Write::Stored(object) => Some(Version::of(object)),
            Write::Removed(_) => None,
        });
        versions.collect()
    }

    fn api(&self) -> &Api {
        &self.connection.api
    }

    fn stored(&self, view: &View, object: Arc<Object>) -> Arc<Object> {
        if view.scope == Scope::Children {
            tracing::debug!("wrote {} {}", view.kind.name(), object.key);
        }
        self.note(view, Write::Stored(object.clone()));
        object
    }

    fn note(&self, view: &View, write: Write) {
        if let Ok(cache) = self.watches.cache(view) {
            self.writes.lock().push((cache.clone(), write));
        }
    }
}

impl Cluster for Live {
    fn cache(&self, view: &View) -> Result<&Cache> {
        self.watches.cache(view).map(Arc::as_ref)
    }

    fn depend_on(&self, view: &View, target: Key) -> Result<()> {
        self.watches.add_dependency(&self.object, view, target)
    }

    fn has_status_subresource(&self, kind: &Kind) -> bool {
        let kinds = self.connection.kinds_with_status.get();
        kinds.is_some_and(|kinds| kinds.contains(kind))
    }

    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(self.api().get(kind, key))
    }

    fn get_with_managed_fields<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Value> {
        Box::pin(self.api().get_with_managed_fields(kind, key))
    }

    fn create<'a>(
        &'a self,
        view: &'a View,
        key: &'a Key,
        body: &'a mut Value,
    ) -> Reply<'a, Arc<Object>> {
        Box::pin(async move {
            let created = self.api().create(&view.kind, key, body).await?;
            Ok(self.stored(view, created))
        })
    }

    fn apply<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        mut body: Value,
    ) -> Reply<'a, Arc<Object>> {
        // Without the uid, an apply would bring a deleted object back, or reach a new one.
        body["metadata"]["uid"] = (*target.uid).into();
        Box::pin(async move {
            let applied = self.api().apply(&view.kind, &target.key, &body).await?;
            Ok(self.stored(view, applied))
        })
    }

    fn merge<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        Box::pin(async move {
            let merging = self.api().merge(&view.kind, target, subresource, patch);
            Ok(self.stored(view, merging.await?))
        })
    }

    fn set_finalizers<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        finalizers: &[&str],
    ) -> Reply<'a, Arc<Object>> {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        Box::pin(async move {
            let merged = self.api().merge(&view.kind, target, None, patch).await?;
            if target.deleting {
                self.note(view, Write::Removed(target.clone()));
                return Ok(merged);
            }
            Ok(self.stored(view, merged))
        })
    }

    fn delete<'a>(&'a self, view: &'a View, target: &'a Arc<Object>) -> Reply<'a, ()> {
        Box::pin(async move {
            self.api().delete(&view.kind, target).await?;
            self.note(view, Write::Removed(target.clone()));
            Ok(())
        })
    }

    fn publish<'a>(&'a self, namespace: &'a str, event: Value) -> Reply<'a, ()> {
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        Box::pin(async move { self.api().post(&path, &event).await.map(drop) })
    }

    fn client(&self) -> kube::Client {
        self.api().client.clone()
    }
}
