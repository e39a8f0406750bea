//! The live back end of the seam: real requests, and caches that watches keep filled.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use kube::api::{DeleteParams, LogParams, Preconditions};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    connection::{Connection, Served},
    controllers::Controllers,
    event_handlers::EventHandlers,
    queue::Version,
    views::Views,
};
#[cfg(feature = "exec")]
use crate::cluster::exec::{Command, ExecOutput};
use crate::{
    cluster::{
        api::{Api, code},
        cache::Cache,
        caches::dependents_in,
        expectation::Expectation,
        seam::{Cluster, Dependents, Query, Reply, Scope, View},
        selection::{Keeps, Selection, both},
    },
    model::{
        error::{Error, Result},
        kind::Kind,
        object::{Key, Object},
    },
};

/// The cluster for one reconcile, or for a task or a webhook.
pub(crate) struct Live {
    connection: Arc<Connection>,
    controllers: Arc<Controllers>,
    views: Arc<Views>,
    /// The object being reconciled, and the event handlers of its controller. A task or a webhook has neither.
    reconciled: Option<(Key, Arc<EventHandlers>)>,
    /// Whether it sends writes only while this replica leads.
    needs_leadership: bool,
    pending: Mutex<Pending>,
}

/// What this reconcile has learnt from the API server, and the caches may not show yet.
#[derive(Default)]
struct Pending {
    expectations: Vec<(Arc<Cache>, Expectation)>,
    /// The versions that this reconcile has made. Their arrival in a cache calls for no further reconcile.
    own_writes: Vec<Version>,
    /// The objects that somebody else has changed, in a way that no cache has shown. A relist may announce
    /// only our write on top of that change, so our write to one of these must cause a reconcile.
    changed_unseen: Vec<Key>,
    /// The targets of writes that got no clear answer, and so may have landed.
    unanswered: Vec<(View, Key)>,
}

impl Live {
    pub(super) fn new(
        connection: Arc<Connection>,
        controllers: Arc<Controllers>,
        handlers: Arc<EventHandlers>,
        object: Key,
    ) -> Self {
        let views = handlers.views.clone();
        Self {
            reconciled: Some((object, handlers)),
            ..Self::ownerless(connection, controllers, views, true)
        }
    }

    /// The cluster for a task or a webhook. Nothing waits for the caches to show what those write.
    pub fn ownerless(
        connection: Arc<Connection>,
        controllers: Arc<Controllers>,
        views: Arc<Views>,
        needs_leadership: bool,
    ) -> Self {
        Self {
            connection,
            controllers,
            views,
            reconciled: None,
            needs_leadership,
            pending: Mutex::default(),
        }
    }

    /// Waits until the caches show all that this reconcile has written or read from the server, however long
    /// that takes. Returns the versions that it made.
    pub(super) async fn await_caches(&self) -> Vec<Version> {
        let unanswered = std::mem::take(&mut self.pending.lock().unanswered);
        for (view, key) in unanswered {
            if self.refresh(&view, &key).await.is_err() {
                self.expect(&view, Expectation::Relisted(key));
            }
        }
        let pending = std::mem::take(&mut *self.pending.lock());
        join_all(
            pending
                .expectations
                .iter()
                .map(|(cache, expectation)| cache.wait_for(expectation)),
        )
        .await;
        pending.own_writes
    }

    fn api(&self) -> &Api {
        if self.needs_leadership {
            &self.connection.api
        } else {
            &self.connection.ungated_api
        }
    }

    fn reconciles(&self, kind: &Kind, key: &Key) -> bool {
        self.reconciled
            .as_ref()
            .is_some_and(|(object, handlers)| object == key && handlers.reconciled.kind == *kind)
    }

    /// Asks the server for the objects of `view` that answer `query`.
    async fn list_live(
        &self,
        view: &View,
        query: &Query,
        keeps: Keeps,
    ) -> kube::Result<Vec<Arc<Object>>> {
        let lists = self.cache(view).map(|cache| cache.lists_for(&query.extent));
        let mut found = Vec::new();
        for (namespace, mut params) in lists.unwrap_or_default() {
            params.label_selector = both(params.label_selector, query.selector());
            found.extend(
                self.api()
                    .list_all(&view.kind, namespace, params, keeps)
                    .await?,
            );
        }
        found.retain(|object| query.selects(object));
        Ok(found)
    }

    /// Sends `write`. It counts as unanswered until the server accepts or refuses it, because it may land
    /// although this future is dropped or the connection fails.
    async fn send<T>(
        &self,
        view: &View,
        key: &Key,
        write: impl Future<Output = kube::Result<T>>,
    ) -> kube::Result<T> {
        let target = (view.clone(), key.clone());
        self.pending.lock().unanswered.push(target);
        let answer = write.await;
        if answer
            .as_ref()
            .err()
            .is_none_or(|error| matches!(code(error), Some(400..=499)))
        {
            let unanswered = &mut self.pending.lock().unanswered;
            if let Some(index) = unanswered
                .iter()
                .rposition(|(its_view, its_key)| its_key == key && its_view == view)
            {
                unanswered.remove(index);
            }
        }
        answer
    }

    /// Sends `write`, and expects the version that it makes in the cache of `view`.
    async fn send_and_expect(
        &self,
        view: &View,
        key: &Key,
        write: impl Future<Output = kube::Result<Arc<Object>>>,
    ) -> kube::Result<Arc<Object>> {
        let object = self.send(view, key, write).await?;
        if view.scope.has_children() {
            tracing::debug!("wrote {} {key}", view.kind.name());
        }
        let mut pending = self.pending.lock();
        if !pending.changed_unseen.contains(key) {
            pending.own_writes.push(Version::of(&object));
        }
        drop(pending);
        self.expect_answer(view, None, Some(&object));
        Ok(object)
    }

    /// Expects the cache to agree with an answer of the server, which has `live` under some name. `cached` is
    /// what the cache had under that name before we asked.
    fn expect_answer(&self, view: &View, cached: Option<Arc<Object>>, live: Option<&Arc<Object>>) {
        // A child that has lost the operator's label never reaches the cache of children.
        let live = live.filter(|live| live.labelled || !view.scope.has_children());
        let expectation = match (live.cloned(), cached) {
            (Some(live), _) if view.scope == Scope::Reconciled => Expectation::ReachedOrGone(live),
            (Some(live), _) => Expectation::Reached(live),
            (None, Some(cached)) => Expectation::Superseded(cached),
            (None, None) => return,
        };
        self.expect(view, expectation);
    }

    /// Notes if the server had another version than the cache, and that version is not this reconcile's own.
    fn note_if_changed_unseen(&self, key: &Key, cached: Option<&Object>, live: Option<&Object>) {
        let mut pending = self.pending.lock();
        let live = live.map(Version::of);
        let is_own = live
            .as_ref()
            .is_some_and(|live| pending.own_writes.contains(live));
        if cached.map(Version::of) != live && !is_own {
            pending.changed_unseen.push(key.clone());
        }
    }

    /// Expects `edited` in every cache of its kind. Unless it `needs_a_reconcile`, it counts as an own write.
    fn note_edit(&self, kind: &Kind, edited: &Arc<Object>, needs_a_reconcile: bool) {
        let mut pending = self.pending.lock();
        if !needs_a_reconcile && !pending.changed_unseen.contains(&edited.key) {
            pending.own_writes.push(Version::of(edited));
        }
        for (view, cache) in self.views.caches_of(kind) {
            let expectation = match view.scope {
                Scope::Followed => Expectation::Reached(edited.clone()),
                _ => Expectation::ReachedOrGone(edited.clone()),
            };
            pending.expectations.push((Arc::clone(cache), expectation));
        }
    }

    /// The versions of an object that the caches have.
    fn cached(&self, kind: &Kind, key: &Key) -> Vec<(&View, Arc<Object>)> {
        let caches = self.views.caches_of(kind);
        Vec::from_iter(caches.filter_map(|(view, cache)| Some((view, cache.get(key)?))))
    }

    /// Expects every cache that has the object with that uid to show that it is going, or has gone.
    fn note_removal(&self, kind: &Kind, key: &Key, only: &Preconditions) {
        for (view, cached) in self.cached(kind, key) {
            if Some(&*cached.uid) == only.uid.as_deref() && !cached.deleting {
                self.expect(view, Expectation::Superseded(cached));
            }
        }
    }

    fn expect(&self, view: &View, expectation: Expectation) {
        if let Ok(cache) = self.views.cache(view)
            && self.reconciled.is_some()
        {
            self.pending
                .lock()
                .expectations
                .push((cache.clone(), expectation));
        }
    }
}

impl Cluster for Live {
    fn cache(&self, view: &View) -> Result<&Cache> {
        self.views.cache(view).map(Arc::as_ref)
    }

    fn depend_on(&self, view: &View, query: Query) -> Result<()> {
        match &self.reconciled {
            Some((object, handlers)) => handlers.add_dependency(object, view, query),
            None => Ok(()),
        }
    }

    fn wake(&self, kind: &Kind, key: Option<&Key>) -> bool {
        self.controllers.wake(kind, key)
    }

    fn children_lost(&self) -> u64 {
        self.reconciled
            .as_ref()
            .map_or(0, |(object, handlers)| handlers.children_lost(object))
    }

    fn has_status_subresource(&self, kind: &Kind) -> bool {
        self.connection.kinds_with_status.lock().contains(kind)
            || self.connection.has_optional(kind, Served::WithStatus)
    }

    fn serves(&self, kind: &Kind) -> Result<bool> {
        let undiscovered = self.connection.undiscovered_kinds.lock();
        match undiscovered.iter().find(|(unknown, _)| unknown == kind) {
            Some((_, why)) => Err(Error::unavailable(&kind.qualified_plural(), why)),
            None => Ok(!self.connection.has_optional(kind, Served::No)),
        }
    }

    fn saw_orphaning(&self) -> bool {
        let reconciled = self.reconciled.as_ref();
        reconciled.is_some_and(|(object, handlers)| handlers.saw_orphaning(object))
    }

    fn cached_dependents(&self, owner: &Object) -> Vec<(Kind, Arc<Object>)> {
        dependents_in(&self.connection.caches.all(), owner)
    }

    fn request_rediscovery(&self) {
        self.connection.rediscover_required.notify_one();
        self.connection.rediscover_optional.notify_waiters();
    }

    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(self.api().get(kind, key))
    }

    fn get_with_managed_fields<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Value> {
        Box::pin(self.api().get_with_managed_fields(kind, key))
    }

    fn refresh<'a>(&'a self, view: &'a View, key: &'a Key) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            let cached = self.cache(view).ok().and_then(|cache| cache.get(key));
            let live = self.api().get(&view.kind, key).await?;
            self.note_if_changed_unseen(key, cached.as_deref(), live.as_deref());
            self.expect_answer(view, cached, live.as_ref());
            Ok(live)
        })
    }

    fn is_still<'a>(
        &'a self,
        view: &'a View,
        query: &'a Query,
        read: &'a [Arc<Object>],
        ignored_uids: &'a [String],
    ) -> Reply<'a, bool> {
        Box::pin(async move {
            let mut live = self.list_live(view, query, Keeps::Metadata).await?;
            let mut read = read.to_vec();
            let ignored: HashSet<&str> = ignored_uids.iter().map(String::as_str).collect();
            for objects in [&mut live, &mut read] {
                objects.retain(|object| !ignored.contains(&*object.uid));
            }
            let differences = Expectation::between(&read, live);
            let is_same = differences.is_empty();
            differences
                .into_iter()
                .for_each(|expectation| self.expect(view, expectation));
            Ok(is_same)
        })
    }

    fn list<'a>(&'a self, view: &'a View, query: &'a Query) -> Reply<'a, Vec<Arc<Object>>> {
        Box::pin(self.list_live(view, query, Keeps::Everything))
    }

    fn list_uncached<'a>(
        &'a self,
        kind: &'a Kind,
        selection: Selection,
    ) -> Reply<'a, Vec<Arc<Object>>> {
        Box::pin(async move {
            Cache::new(kind.clone(), selection)
                .list_live(self.api())
                .await
        })
    }

    fn check_create<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: &'a Value) -> Reply<'a, ()> {
        Box::pin(self.api().check_create(kind, key, body))
    }

    fn create<'a>(
        &'a self,
        view: &'a View,
        key: &'a Key,
        body: &'a mut Value,
    ) -> Reply<'a, Arc<Object>> {
        Box::pin(self.send_and_expect(view, key, self.api().create(&view.kind, key, body)))
    }

    fn apply<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        mut body: Value,
    ) -> Reply<'a, Arc<Object>> {
        // Without the uid, an apply would bring a deleted object back.
        body["metadata"]["uid"] = (*target.uid).into();
        body["metadata"]["resourceVersion"] = (*target.resource_version).into();
        let key = &target.key;
        Box::pin(async move {
            self.send_and_expect(view, key, self.api().apply(&view.kind, key, &body))
                .await
        })
    }

    fn merge<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        let merging = self.api().merge(&view.kind, target, subresource, patch);
        Box::pin(self.send_and_expect(view, &target.key, merging))
    }

    fn replace_status<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        status: Value,
    ) -> Reply<'a, Arc<Object>> {
        self.pending.lock().changed_unseen.push(target.key.clone());
        let replacing = self.api().replace_status(&view.kind, target, status);
        Box::pin(self.send_and_expect(view, &target.key, replacing))
    }

    fn set_finalizers<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        let merging = self.api().merge(&view.kind, target, None, patch);
        Box::pin(async move {
            if !target.deleting {
                return self.send_and_expect(view, &target.key, merging).await;
            }
            let merged = self.send(view, &target.key, merging).await?;
            self.expect(view, Expectation::Superseded(target.clone()));
            Ok(merged)
        })
    }

    fn delete<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        dependents: Dependents,
    ) -> Reply<'a, ()> {
        let params = dependents.params();
        Box::pin(async move {
            self.send(
                view,
                &target.key,
                self.api().delete(&view.kind, target, params),
            )
            .await?;
            self.expect(view, Expectation::Superseded(target.clone()));
            Ok(())
        })
    }

    fn edit<'a>(
        &'a self,
        kind: &'a Kind,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        Box::pin(async move {
            let key = &target.key;
            let merging = self.api().merge(kind, target, subresource, patch);
            // A task or a webhook never waits for the caches, so its expectations would only pile up.
            if self.reconciled.is_none() {
                return merging.await;
            }
            for (_, cached) in self.cached(kind, key) {
                self.note_if_changed_unseen(key, Some(&cached), Some(target));
            }
            if !self.reconciles(kind, key) {
                return merging
                    .await
                    .inspect(|edited| self.note_edit(kind, edited, false));
            }
            let view = View::new(kind.clone(), Scope::Reconciled);
            let edited = self.send(&view, key, merging).await?;
            // The status is about the generation that was read, so a new one needs a reconcile.
            let needs_a_reconcile =
                subresource == Some("scale") || edited.generation() != target.generation();
            self.note_edit(kind, &edited, needs_a_reconcile);
            Ok(edited)
        })
    }

    fn delete_other<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
        only: Preconditions,
    ) -> Reply<'a, ()> {
        Box::pin(async move {
            let params = DeleteParams::background().preconditions(only.clone());
            self.api().delete_with(kind, key, &params).await?;
            self.note_removal(kind, key, &only);
            Ok(())
        })
    }

    fn evict<'a>(&'a self, kind: &'a Kind, key: &'a Key, only: Preconditions) -> Reply<'a, bool> {
        Box::pin(async move {
            let is_evicted = self.api().evict(kind, key, only.clone()).await?;
            if is_evicted {
                self.note_removal(kind, key, &only);
            }
            Ok(is_evicted)
        })
    }

    fn get_scale<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(self.api().get_scale(kind, key))
    }

    fn request_token<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: Value) -> Reply<'a, Value> {
        Box::pin(self.api().request_token(kind, key, body))
    }

    fn log<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
        params: &'a LogParams,
    ) -> Reply<'a, Vec<u8>> {
        Box::pin(self.api().log(kind, key, params))
    }

    #[cfg(feature = "exec")]
    fn exec<'a>(&'a self, pod: &'a Key, command: Command<'a>) -> Reply<'a, ExecOutput> {
        Box::pin(self.api().exec(pod, command))
    }

    fn publish<'a>(&'a self, namespace: &'a str, event: Value) -> Reply<'a, ()> {
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        Box::pin(async move { self.api().post(&path, &event).await.map(|IgnoredAny| ()) })
    }

    fn client(&self) -> kube::Client {
        self.api().client.clone()
    }
}
