//! The live back end of the seam: real requests, and caches that watches keep filled.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use kube::api::{DeleteParams, LogParams, Preconditions};
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    connection::{Connection, Served},
    queue::Version,
    views::Views,
    watches::Watches,
};
#[cfg(feature = "exec")]
use crate::cluster::exec::{Command, ExecOutput};
use crate::{
    cluster::{
        api::{Api, code},
        cache::{Cache, Echo},
        caches::dependents_in,
        seam::{Cluster, Dependents, Query, Reply, Scope, View},
        selection::{Keeps, Selection, both},
    },
    error::{Error, Result},
    kind::Kind,
    object::{Key, Object},
};

/// The cluster for one reconcile, or for a task or a webhook.
pub(crate) struct Live {
    connection: Arc<Connection>,
    views: Arc<Views>,
    /// The object being reconciled, and the watches of its controller.
    reconciled: Option<(Key, Arc<Watches>)>,
    is_leaders: bool,
    learnt: Mutex<Learnt>,
}

/// What this reconcile knows of the cluster, and the caches may not.
#[derive(Default)]
struct Learnt {
    echoes: Vec<(Arc<Cache>, Echo)>,
    own_writes: Vec<Version>,
    /// Objects that somebody changed unseen. A list may announce only our write on top of that
    /// change, so such a write must cause a reconcile.
    changed_unseen: Vec<Key>,
    /// The targets of writes that got no clear answer, and so may have landed.
    unanswered: Vec<(View, Key)>,
}

impl Live {
    pub(super) fn new(connection: Arc<Connection>, watches: Arc<Watches>, object: Key) -> Self {
        let views = watches.views.clone();
        Self {
            reconciled: Some((object, watches)),
            ..Self::ownerless(connection, views, true)
        }
    }

    /// If it `is_leaders`, it writes only while this replica leads.
    pub fn ownerless(connection: Arc<Connection>, views: Arc<Views>, is_leaders: bool) -> Self {
        Self {
            connection,
            views,
            reconciled: None,
            is_leaders,
            learnt: Mutex::default(),
        }
    }

    /// Waits for the caches to show all that this reconcile wrote or was told, however long that
    /// takes. Returns the versions that it made.
    pub(super) async fn await_caches(&self) -> Vec<Version> {
        let unanswered = std::mem::take(&mut self.learnt.lock().unanswered);
        for (view, key) in unanswered {
            if self.refresh(&view, &key).await.is_err() {
                self.expect(&view, Echo::Unknown(key));
            }
        }
        let learnt = std::mem::take(&mut *self.learnt.lock());
        join_all(learnt.echoes.iter().map(|(cache, echo)| cache.shown(echo))).await;
        learnt.own_writes
    }

    fn api(&self) -> &Api {
        match self.is_leaders {
            true => &self.connection.api,
            false => &self.connection.ungated_api,
        }
    }

    fn reconciles(&self, kind: &Kind, key: &Key) -> bool {
        (self.reconciled.as_ref()).is_some_and(|it| it.0 == *key && it.1.reconciled.kind == *kind)
    }

    /// What the server has of a view for `query`.
    async fn ask_for(
        &self,
        view: &View,
        query: &Query,
        keeps: Keeps,
    ) -> kube::Result<Vec<Arc<Object>>> {
        let lists = self.cache(view).map(|it| it.lists_for(&query.key));
        let mut found = Vec::new();
        for (namespace, mut params) in lists.unwrap_or_default() {
            params.label_selector = both(params.label_selector, query.selector());
            found.extend((self.api().list_all(&view.kind, namespace, params, keeps)).await?);
        }
        found.retain(|it| query.selects(it));
        Ok(found)
    }

    /// Notes a write as unanswered until it is answered, as this future may be dropped.
    async fn send<T>(
        &self,
        view: &View,
        key: &Key,
        write: impl Future<Output = kube::Result<T>>,
    ) -> kube::Result<T> {
        let target = (view.clone(), key.clone());
        self.learnt.lock().unanswered.push(target);
        let answer = write.await;
        if answer
            .as_ref()
            .err()
            .is_none_or(|it| matches!(code(it), Some(400..=499)))
        {
            let unanswered = &mut self.learnt.lock().unanswered;
            if let Some(index) = unanswered
                .iter()
                .rposition(|it| it.1 == *key && it.0 == *view)
            {
                unanswered.remove(index);
            }
        }
        answer
    }

    async fn store(
        &self,
        view: &View,
        key: &Key,
        write: impl Future<Output = kube::Result<Arc<Object>>>,
    ) -> kube::Result<Arc<Object>> {
        let object = self.send(view, key, write).await?;
        if view.scope.has_children() {
            tracing::debug!("wrote {} {key}", view.kind.name());
        }
        let mut learnt = self.learnt.lock();
        if !learnt.changed_unseen.contains(key) {
            learnt.own_writes.push(Version::of(&object));
        }
        drop(learnt);
        self.told(view, None, Some(&object));
        Ok(object)
    }

    /// The server has `live` under the name that the cache had `cached` under before we asked.
    fn told(&self, view: &View, cached: Option<Arc<Object>>, live: Option<&Arc<Object>>) {
        let live = live.filter(|it| it.labelled || !view.scope.has_children());
        let echo = match (live.cloned(), cached) {
            (Some(live), _) if view.scope == Scope::Reconciled => Echo::ReachesOrLoses(live),
            (Some(live), _) => Echo::Reaches(live),
            (None, Some(cached)) => Echo::Passes(cached),
            (None, None) => return,
        };
        self.expect(view, echo);
    }

    /// Notes that the cache had `cached` when the server had `live`.
    fn compare(&self, key: &Key, cached: Option<&Object>, live: Option<&Object>) {
        let (mut learnt, live) = (self.learnt.lock(), live.map(Version::of));
        let is_own = live
            .as_ref()
            .is_some_and(|it| learnt.own_writes.contains(it));
        if cached.map(Version::of) != live && !is_own {
            learnt.changed_unseen.push(key.clone());
        }
    }

    /// The next reconcile sees `edited` in every cache that has it, and none is caused by it.
    fn note_edit(&self, kind: &Kind, edited: &Arc<Object>, is_news: bool) {
        let mut learnt = self.learnt.lock();
        if !is_news && !learnt.changed_unseen.contains(&edited.key) {
            learnt.own_writes.push(Version::of(edited));
        }
        for (view, cache) in self.views.caches_of(kind) {
            let echo = match view.scope {
                Scope::Followed => Echo::Reaches(edited.clone()),
                _ => Echo::ReachesOrLoses(edited.clone()),
            };
            learnt.echoes.push((cache.clone(), echo));
        }
    }

    /// The versions of an object that the caches have.
    fn cached(&self, kind: &Kind, key: &Key) -> Vec<(&View, Arc<Object>)> {
        let caches = self.views.caches_of(kind);
        Vec::from_iter(caches.filter_map(|(view, cache)| Some((view, cache.get(key)?))))
    }

    /// The next reconcile sees that the object with that uid is going, or has gone.
    fn note_removal(&self, kind: &Kind, key: &Key, only: &Preconditions) {
        for (view, cached) in self.cached(kind, key) {
            if Some(&*cached.uid) == only.uid.as_deref() && !cached.deleting {
                self.expect(view, Echo::Passes(cached));
            }
        }
    }

    fn expect(&self, view: &View, echo: Echo) {
        if let Ok(cache) = self.views.cache(view)
            && self.reconciled.is_some()
        {
            self.learnt.lock().echoes.push((cache.clone(), echo));
        }
    }
}

impl Cluster for Live {
    fn cache(&self, view: &View) -> Result<&Cache> {
        self.views.cache(view).map(Arc::as_ref)
    }

    fn depend_on(&self, view: &View, query: Query) -> Result<()> {
        match &self.reconciled {
            Some((object, watches)) => watches.add_dependency(object, view, query),
            None => Ok(()),
        }
    }

    fn wake(&self, kind: &Kind, key: Option<&Key>) -> bool {
        self.connection.wake(kind, key)
    }

    fn children_lost(&self) -> u64 {
        (self.reconciled.as_ref()).map_or(0, |(object, watches)| watches.children_lost(object))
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
        reconciled.is_some_and(|(object, watches)| watches.saw_orphaning(object))
    }

    fn cached_dependents(&self, owner: &Object) -> Vec<(Kind, Arc<Object>)> {
        dependents_in(&self.connection.caches.lock(), owner)
    }

    fn doubt_discovery(&self) {
        self.connection.discovery_doubted.notify_one();
        self.connection.presence_doubted.notify_waiters();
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
            self.compare(key, cached.as_deref(), live.as_deref());
            self.told(view, cached, live.as_ref());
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
            let mut live = self.ask_for(view, query, Keeps::Metadata).await?;
            let mut read = read.to_vec();
            let ignored: HashSet<&str> = ignored_uids.iter().map(String::as_str).collect();
            for objects in [&mut live, &mut read] {
                objects.retain(|it| !ignored.contains(&*it.uid));
            }
            let differences = Echo::between(&read, live);
            let is_same = differences.is_empty();
            differences
                .into_iter()
                .for_each(|echo| self.expect(view, echo));
            Ok(is_same)
        })
    }

    fn list<'a>(&'a self, view: &'a View, query: &'a Query) -> Reply<'a, Vec<Arc<Object>>> {
        Box::pin(self.ask_for(view, query, Keeps::Everything))
    }

    fn list_uncached<'a>(
        &'a self,
        kind: &'a Kind,
        selection: Selection,
    ) -> Reply<'a, Vec<Arc<Object>>> {
        Box::pin(async move { Cache::new(kind.clone(), selection).ask(self.api()).await })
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
        Box::pin(self.store(view, key, self.api().create(&view.kind, key, body)))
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
            self.store(view, key, self.api().apply(&view.kind, key, &body))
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
        Box::pin(self.store(view, &target.key, merging))
    }

    fn replace_status<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        status: Value,
    ) -> Reply<'a, Arc<Object>> {
        self.learnt.lock().changed_unseen.push(target.key.clone());
        let replacing = self.api().replace_status(&view.kind, target, status);
        Box::pin(self.store(view, &target.key, replacing))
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
                return self.store(view, &target.key, merging).await;
            }
            let merged = self.send(view, &target.key, merging).await?;
            self.expect(view, Echo::Passes(target.clone()));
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
            self.expect(view, Echo::Passes(target.clone()));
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
            let (key, merging) = (
                &target.key,
                self.api().merge(kind, target, subresource, patch),
            );
            // Nothing would ever wait for the echo.
            if self.reconciled.is_none() {
                return merging.await;
            }
            for (_, cached) in self.cached(kind, key) {
                self.compare(key, Some(&cached), Some(target));
            }
            if !self.reconciles(kind, key) {
                return merging.await.inspect(|it| self.note_edit(kind, it, false));
            }
            let view = View::new(kind.clone(), Scope::Reconciled);
            let edited = self.send(&view, key, merging).await?;
            // The status is about the generation that was read, so a new one needs a reconcile.
            let is_news =
                subresource == Some("scale") || edited.generation() != target.generation();
            self.note_edit(kind, &edited, is_news);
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
