//! The sandbox's side of the seam: each write is judged by the back end, remembered and noted.

use std::{future::ready, sync::Arc};

use kube::api::{LogParams, Preconditions};
use opgen_common::json::with_removals;
use serde_json::{Value, json};

use super::{
    backend::{Backend, refusal},
    journal::{Id, Read, SharedJournal, Verb},
    local,
    world::{FieldOwners, World},
    writer::{Writer, failed},
};
#[cfg(feature = "exec")]
use crate::cluster::exec::{Command, ExecOutput};
use crate::{
    cluster::{
        api::Api,
        cache::Cache,
        caches::dependents_in,
        seam::{Cluster, Dependents, Query, Reply, Scope, View},
        selection::Selection,
    },
    engine::{Served, Views},
    model::{
        error::Result,
        kind::Kind,
        object::{Key, Object},
    },
};

pub(super) struct Recording {
    pub world: Arc<World>,
    pub backend: Arc<dyn Backend>,
    pub views: Arc<Views>,
    pub journal: SharedJournal,
}

impl Recording {
    fn writer<'a>(&'a self, kind: &'a Kind) -> Writer<'a> {
        Writer {
            world: &self.world,
            backend: &*self.backend,
            journal: &self.journal,
            kind,
        }
    }

    /// For an object that the server has too.
    fn api_for(&self, kind: &Kind, key: &Key) -> Option<&Api> {
        self.backend
            .api()
            .filter(|_| self.writer(kind).is_stored(key))
    }

    async fn read(&self, kind: &Kind, key: &Key) -> kube::Result<Option<Arc<Object>>> {
        match (
            self.world.changed(kind, key).map_err(failed)?,
            self.backend.api(),
        ) {
            (None, Some(api)) => api.get(kind, key).await,
            (changed, _) => Ok(changed.flatten()),
        }
    }

    /// What is to be changed or deleted. Its reader may have had only its metadata, or no cache.
    async fn target(&self, kind: &Kind, key: &Key) -> kube::Result<Option<Arc<Object>>> {
        match self.world.get(kind, key).map_err(failed)? {
            // `Deletes` and `Scales` grant no `get`.
            None => Ok(self.read(kind, key).await.unwrap_or_default()),
            known => Ok(known),
        }
    }

    /// As much as is known of an object that is not a child. Fails if it is not the one that is meant.
    async fn other(
        &self,
        kind: &Kind,
        key: &Key,
        only: &Preconditions,
    ) -> kube::Result<Arc<Object>> {
        let metadata = json!({"namespace": *key.namespace, "name": *key.name, "uid": only.uid});
        match self.target(kind, key).await? {
            Some(found) if Some(&*found.uid) == only.uid.as_deref() => Ok(found),
            None if self.api_for(kind, key).is_some() => self
                .world
                .parsed(&json!({"metadata": metadata}), FieldOwners::default())
                .map_err(failed),
            _ => Err(not_found(kind, key)),
        }
    }

    /// The status and the finalizers of the object being reconciled are sent nowhere.
    fn keep<'a>(&self, view: &View, target: &Object, patch: &Value) -> Reply<'a, Arc<Object>> {
        let patched = |()| {
            self.world
                .patch(&view.kind, &Arc::new(target.clone()), patch)
                .map_err(failed)
        };
        Box::pin(ready(
            self.writer(&view.kind)
                .require_latest(target)
                .and_then(patched),
        ))
    }
}

impl Cluster for Recording {
    fn cache(&self, view: &View) -> Result<&Cache> {
        self.views.cache(view).map(Arc::as_ref)
    }

    fn depend_on(&self, view: &View, query: Query) -> Result<()> {
        self.journal
            .lock()
            .reads
            .push(Read::new(&view.kind, query.extent));
        Ok(())
    }

    fn wake(&self, _: &Kind, _: Option<&Key>) -> bool {
        false
    }

    fn children_lost(&self) -> u64 {
        0
    }

    fn has_status_subresource(&self, kind: &Kind) -> bool {
        self.backend.served(kind) == Served::WithStatus
    }

    fn takes_for_ready(&self, kind: &Kind, key: &Key) -> bool {
        self.world.is_ready(kind, key)
    }

    fn serves(&self, kind: &Kind) -> Result<bool> {
        Ok(self.backend.served(kind) != Served::No)
    }

    fn cached_dependents(&self, owner: &Object) -> Vec<(Kind, Arc<Object>)> {
        dependents_in(&self.world.caches, owner)
    }

    fn request_rediscovery(&self) {}

    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            self.backend.admit_read(kind, key)?;
            self.read(kind, key).await
        })
    }

    fn get_with_managed_fields<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Value> {
        Box::pin(async move {
            let known = self.target(kind, key).await?;
            let mut known = known.ok_or_else(|| not_found(kind, key))?.value();
            if let Some(api) = self.api_for(kind, key) {
                let mut stored = api.get_with_managed_fields(kind, key).await?;
                known["metadata"]["managedFields"] = stored["metadata"]["managedFields"].take();
            }
            Ok(known)
        })
    }

    fn refresh<'a>(&'a self, view: &'a View, key: &'a Key) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            match self.world.get(&view.kind, key).map_err(failed)? {
                None => self.read(&view.kind, key).await,
                known => Ok(known),
            }
        })
    }

    /// A preview is of one moment.
    fn is_still<'a>(
        &'a self,
        _: &'a View,
        _: &'a Query,
        _: &'a [Arc<Object>],
        _: &'a [String],
    ) -> Reply<'a, bool> {
        Box::pin(ready(Ok(true)))
    }

    fn list<'a>(&'a self, view: &'a View, query: &'a Query) -> Reply<'a, Vec<Arc<Object>>> {
        let listed = self.cache(view).map(|cache| {
            let mut all = cache.list(query.extent.namespace());
            all.retain(|object| query.selects(object));
            all
        });
        Box::pin(ready(listed.map_err(failed)))
    }

    fn list_uncached<'a>(
        &'a self,
        kind: &'a Kind,
        selection: Selection,
    ) -> Reply<'a, Vec<Arc<Object>>> {
        Box::pin(async move {
            let Some(api) = self.backend.api() else {
                return Ok(Vec::new());
            };
            let mut current = Vec::new();
            for stored in Cache::new(kind.clone(), selection).list_live(api).await? {
                let changed = self.world.changed(kind, &stored.key).map_err(failed)?;
                current.extend(changed.unwrap_or(Some(stored)));
            }
            Ok(current)
        })
    }

    fn annotate<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        self.keep(view, target, &patch)
    }

    fn check_create<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: &'a Value) -> Reply<'a, ()> {
        Box::pin(async move { self.writer(kind).check_create(key, body).await })
    }

    fn create<'a>(
        &'a self,
        view: &'a View,
        key: &'a Key,
        body: &'a mut Value,
    ) -> Reply<'a, Arc<Object>> {
        Box::pin(async move { self.writer(&view.kind).create(key, body).await })
    }

    fn apply<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        body: Value,
    ) -> Reply<'a, Arc<Object>> {
        Box::pin(async move {
            self.writer(&view.kind)
                .apply(Arc::new(target.clone()), body)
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
        if view.scope == Scope::Reconciled {
            return self.keep(view, target, &patch);
        }
        Box::pin(async move {
            let writer = self.writer(&view.kind);
            let target = Arc::new(target.clone());
            writer.merge(Verb::Amend, target, subresource, patch).await
        })
    }

    fn replace_status<'a>(
        &'a self,
        view: &'a View,
        target: &'a Object,
        status: Value,
    ) -> Reply<'a, Arc<Object>> {
        let status = with_removals(&target.value()["status"], status);
        self.keep(view, target, &json!({"status": status}))
    }

    fn set_finalizers<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        if !target.deleting || patch["metadata"]["finalizers"] != json!([]) {
            return self.keep(view, target, &patch);
        }
        let removed = self.writer(&view.kind).remove(target, Dependents::Deleted);
        Box::pin(ready(removed.map(|()| target.clone())))
    }

    fn delete<'a>(
        &'a self,
        view: &'a View,
        target: &'a Arc<Object>,
        dependents: Dependents,
    ) -> Reply<'a, ()> {
        Box::pin(async move { self.writer(&view.kind).delete(target, dependents).await })
    }

    fn edit<'a>(
        &'a self,
        kind: &'a Kind,
        target: &'a Object,
        subresource: Option<&'a str>,
        patch: Value,
    ) -> Reply<'a, Arc<Object>> {
        Box::pin(async move {
            let writer = self.writer(kind);
            let given = Arc::new(target.clone());
            match subresource {
                Some("scale") => {
                    writer
                        .scale(given, self.target(kind, &target.key).await?, patch)
                        .await
                }
                Some(_) => {
                    writer
                        .merge(Verb::EditStatus, given, subresource, patch)
                        .await
                }
                None => writer.merge(Verb::Edit, given, None, patch).await,
            }
        })
    }

    fn delete_other<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
        only: Preconditions,
    ) -> Reply<'a, ()> {
        Box::pin(async move {
            let target = self.other(kind, key, &only).await?;
            self.writer(kind).delete(&target, Dependents::Deleted).await
        })
    }

    fn evict<'a>(&'a self, kind: &'a Kind, key: &'a Key, only: Preconditions) -> Reply<'a, bool> {
        Box::pin(async move {
            self.writer(kind)
                .evict(&self.other(kind, key, &only).await?)
                .await
        })
    }

    fn get_scale<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(async move {
            self.backend.admit_read(kind, key)?;
            let changed = match (
                self.world.changed(kind, key).map_err(failed)?,
                self.backend.api(),
            ) {
                (None, Some(api)) => return api.get_scale(kind, key).await,
                (changed, _) => changed.flatten(),
            };
            let scale = changed.map(|changed| {
                self.world
                    .parsed(&local::scale_of(&changed.value()), FieldOwners::default())
            });
            scale.transpose().map_err(failed)
        })
    }

    fn request_token<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: Value) -> Reply<'a, Value> {
        self.backend.request_token(kind, key, body)
    }

    fn log<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
        params: &'a LogParams,
    ) -> Reply<'a, Vec<u8>> {
        self.backend.log(kind, key, params)
    }

    #[cfg(feature = "exec")]
    fn exec<'a>(&'a self, pod: &'a Key, command: Command<'a>) -> Reply<'a, ExecOutput> {
        let arguments = command
            .arguments
            .iter()
            .map(|argument| (*argument).to_owned());
        self.journal
            .lock()
            .commands
            .push((pod.clone(), arguments.collect()));
        self.backend.exec(pod, command)
    }

    fn publish<'a>(&'a self, _: &'a str, event: Value) -> Reply<'a, ()> {
        self.journal.lock().events.push(event);
        Box::pin(ready(Ok(())))
    }

    fn client(&self) -> kube::Client {
        self.backend.client(&self.journal)
    }
}

fn not_found(kind: &Kind, key: &Key) -> kube::Error {
    refusal(
        404,
        "NotFound",
        &format!("there is no {}", Id::new(kind, key)),
    )
}
