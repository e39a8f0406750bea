//! Writes to children. Every one carries a precondition, so none lands on the wrong object.

use std::sync::Arc;

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{
    Session, drift,
    session::{Child, ChildState, Fight, Write, find_cache, locate, out_of_scope, require_watched},
};
use crate::{
    Error, Readiness, Result,
    api::{Api, code, is_outdated},
    cache::Cache,
    error::Class,
    kind::Kind,
    object::{APPLIED_HASH, Key, MANAGED_BY, Object},
};

/// One owner's children of one kind: [`Owns`](crate::Owns) without its type.
pub(crate) struct Children {
    session: Arc<Session>,
    cache: Arc<Cache>,
    namespace: Arc<str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Apply,
    CreateOnce,
}

impl Children {
    pub fn of(session: &Arc<Session>, kind: &Kind) -> Result<Self> {
        Ok(Self {
            cache: find_cache(&session.worker.owned, kind)?.1.clone(),
            namespace: session.owner.key.namespace.clone(),
            session: session.clone(),
        })
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            session: self.session.clone(),
            cache: self.cache.clone(),
            namespace: namespace.into(),
        }
    }

    pub async fn apply(&self, desired: Value) -> Result<Arc<Object>> {
        Box::pin(self.ensure(desired, Mode::Apply)).await
    }

    pub async fn create_once(&self, desired: Value) -> Result<Arc<Object>> {
        Box::pin(self.ensure(desired, Mode::CreateOnce)).await
    }

    pub fn get(&self, name: &str) -> Result<Option<Arc<Object>>> {
        let key = self.key(&self.namespace, name)?;
        if let Some(ChildState::Deleted(child)) = self.recorded(&key) {
            return Ok(Some(child));
        }
        let child = self.current(&key);
        let child = child.filter(|child| child.is_owned_by(&self.session.owner));
        let state = child.clone().map(ChildState::Present);
        self.record(key, state.unwrap_or(ChildState::NotFound));
        Ok(child)
    }

    pub fn list(&self) -> Vec<Arc<Object>> {
        for child in self.cache.owned_by(&self.session.owner) {
            if self.recorded(&child.key).is_none() {
                self.record(child.key.clone(), ChildState::Present(child));
            }
        }
        let record = self.session.record();
        let ours = record.children.iter();
        ours.filter(|child| Arc::ptr_eq(&child.cache, &self.cache))
            .filter_map(|child| match &child.state {
                ChildState::Present(object) | ChildState::Deleted(object) => Some(object.clone()),
                ChildState::NotFound => None,
            })
            .collect()
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        let Some(child) = self.get(name)? else {
            return Ok(());
        };
        self.session.delete_child(&self.cache, &child).await?;
        self.record(child.key.clone(), ChildState::Deleted(child));
        Ok(())
    }

    pub fn readiness(&self, child: &ObjectMeta) -> Option<Readiness> {
        let namespace = child.namespace.as_deref().unwrap_or_default();
        match self.recorded(&Key::new(namespace, child.name.as_deref()?))? {
            ChildState::Present(child) => Some(self.session.judge(self.kind(), &child)),
            _ => None,
        }
    }

    async fn ensure(&self, desired: Value, mode: Mode) -> Result<Arc<Object>> {
        let metadata = &desired["metadata"];
        let namespace = metadata["namespace"].as_str().unwrap_or(&self.namespace);
        let key = self.key(namespace, metadata["name"].as_str().unwrap_or_default())?;
        // Even if this fails, and the author carries on.
        self.session.keep(self.kind(), &key);
        let body = drift::body_for(&self.session, self.kind(), &key, desired)?;
        let redactor = || body.clone();
        self.session.record().redactor.learn(self.kind(), redactor);

        let child = match self.current(&key) {
            Some(live) => self.update(live, body, mode).await,
            None => self.create(&key, body, mode).await,
        };
        let child = child.map_err(|error| match error.class {
            Class::Waiting => error,
            _ => error.while_doing(format!("cannot apply {} {}", self.kind().name(), key.name)),
        })?;
        self.record(key, ChildState::Present(child.clone()));
        Ok(child)
    }

    async fn create(&self, key: &Key, mut body: Value, mode: Mode) -> Result<Arc<Object>> {
        self.session.confirm_owner().await?;
        match self.api().create(self.kind(), key, &mut body).await {
            Ok(created) => Ok(self.stored(created)),
            Err(error) if code(&error) == Some(409) => {
                let live = self.api().get(self.kind(), key).await?;
                let live = live.ok_or_else(|| Error::stale("it has just been deleted"))?;
                self.update(live, body, mode).await
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn update(&self, live: Arc<Object>, body: Value, mode: Mode) -> Result<Arc<Object>> {
        let lost_its_marks = match &live.owner {
            Some(_) => live.is_owned_by(&self.session.owner) && !live.labelled,
            None => is_our_orphan(&live),
        };
        if lost_its_marks && self.holds_off(&live, &body).await? {
            return Ok(live);
        }
        let live = self.claim(live, &body).await?;
        if matches!(self.recorded(&live.key), Some(ChildState::NotFound)) {
            return Err(Error::stale("it exists, though a read found nothing"));
        }
        if mode == Mode::CreateOnce || live.deleting {
            return Ok(live);
        }
        let is_repair = match live.applied_hash.as_deref() {
            Some(hash) if body["metadata"]["annotations"][APPLIED_HASH] != hash => false,
            Some(_) if !self.has_drifted(&live, &body) => return Ok(live),
            _ => true,
        };
        if is_repair && !lost_its_marks && self.holds_off(&live, &body).await? {
            return Ok(live);
        }

        // With its uid, an apply can neither bring the child back nor reach a namesake.
        let mut pinned = body.clone();
        pinned["metadata"]["uid"] = (*live.uid).into();
        let mut applied = self.api().apply(self.kind(), &live.key, &pinned).await;
        if let Err(kube::Error::Api(refusal)) = &applied
            && let Some(patch) = drift::evicting_patch(refusal, &body, live.value())
            && let Ok(evicted) = self.api().merge(self.kind(), &live, None, patch).await
        {
            self.stored(evicted);
            applied = self.api().apply(self.kind(), &live.key, &pinned).await;
        }
        let applied = self.stored(applied.map_err(stale_if_outdated)?);
        let known = &mut self.session.record().memory.as_good_as_it_gets;
        known.retain(|(uid, _)| *uid != applied.uid);
        if !drift::still_owned(&body, &applied) {
            known.push((applied.uid.clone(), applied.owned_fields.clone()));
        }
        Ok(applied)
    }

    /// Counts a repair of `live`. If those keep being undone, notes the fight and says to wait.
    async fn holds_off(&self, live: &Object, body: &Value) -> Result<bool> {
        let Err(resume_after) = self.session.record().memory.try_repair(&live.uid) else {
            return Ok(false);
        };
        let whole = self.api().get_whole(self.kind(), &live.key).await;
        let rival = drift::name_rival(
            body,
            &whole.map_err(stale_if_outdated)?,
            self.api().operator,
        );
        self.session.record().fight = Some(Fight {
            message: format!("{} {}: {rival}", self.kind().name(), live.key.name),
            resume_after,
        });
        Ok(true)
    }

    fn has_drifted(&self, live: &Object, body: &Value) -> bool {
        let record = self.session.record();
        let mut known = record.memory.as_good_as_it_gets.iter();
        !known.any(|(uid, fields)| *uid == live.uid && *fields == live.owned_fields)
            && !drift::still_owned(body, live)
    }

    /// Makes sure that `live` is this owner's and carries the label, or says whose it is.
    async fn claim(&self, live: Arc<Object>, body: &Value) -> Result<Arc<Object>> {
        let (owner, owner_kind) = (&self.session.owner, &self.session.worker.spec.kind);
        let clash = |whose: String| {
            let message = format!("an object of that name exists and {whose}; it is left alone");
            Error::new(Class::Blocked, "NameConflict", message)
        };
        let patch = match &live.owner {
            Some(its) if its.uid == owner.uid && live.labelled => return Ok(live),
            Some(its) if its.uid == owner.uid => {
                json!({"metadata": {"labels": {MANAGED_BY: self.api().operator}}})
            }
            Some(its) if owner_kind.is(&its.group, &its.kind) && *its.name == *owner.key.name => {
                let message = format!(
                    "waiting for {} {} of a deleted {} of the same name to be removed",
                    self.kind().name(),
                    live.key.name,
                    its.kind
                );
                return Err(Error::new(Class::Waiting, "Waiting", message));
            }
            Some(its) => return Err(clash(format!("belongs to {} {}", its.kind, its.name))),
            None if is_our_orphan(&live) => {
                self.session.confirm_owner().await?;
                let mut owners = live.value()["metadata"]["ownerReferences"].take();
                let ours = body["metadata"]["ownerReferences"][0].clone();
                match owners.as_array_mut() {
                    Some(owners) => owners.push(ours),
                    None => owners = json!([ours]),
                }
                json!({"metadata": {"ownerReferences": owners}})
            }
            None => return Err(clash("was not made by this operator".to_owned())),
        };
        let adopted = self.api().merge(self.kind(), &live, None, patch).await;
        Ok(self.stored(adopted.map_err(stale_if_outdated)?))
    }

    /// Kubernetes lets a namespaced owner own only what is in its namespace.
    fn key(&self, namespace: &str, name: &str) -> Result<Key> {
        let key = locate(self.kind(), namespace, name)?;
        let home = self.session.namespace();
        if !home.is_empty() && *key.namespace != *home {
            return Err(out_of_scope(format!(
                "an object in namespace {home} cannot own {} {key}, which is outside it; \
                 manage that through kube::Client and a cleanup function",
                self.kind().name()
            )));
        }
        require_watched(&self.cache, &key)?;
        Ok(key)
    }

    /// What this reconcile last saw of the child, which may be newer than the cache.
    fn current(&self, key: &Key) -> Option<Arc<Object>> {
        match self.recorded(key) {
            Some(ChildState::Present(child)) => Some(child),
            Some(ChildState::Deleted(_)) => None,
            _ => self.cache.get(key),
        }
    }

    fn recorded(&self, key: &Key) -> Option<ChildState> {
        let record = self.session.record();
        let child = record.children.iter().find(|it| it.is(&self.cache, key));
        child.map(|child| child.state.clone())
    }

    fn record(&self, key: Key, state: ChildState) {
        if let ChildState::Present(child) = &state {
            self.session.note_secrets(self.kind(), child);
        }
        let children = &mut self.session.record().children;
        match children.iter_mut().find(|it| it.is(&self.cache, &key)) {
            Some(child) => child.state = state,
            None => children.push(Child {
                cache: self.cache.clone(),
                key,
                state,
            }),
        }
    }

    fn stored(&self, child: Arc<Object>) -> Arc<Object> {
        tracing::debug!("wrote {} {}", self.kind().name(), child.key);
        let write = Write::Stored(self.cache.clone(), child.clone());
        self.session.record().writes.push(write);
        child
    }

    fn kind(&self) -> &Kind {
        &self.cache.kind
    }

    fn api(&self) -> &Api {
        &self.session.context().api
    }
}

impl Child {
    fn is(&self, cache: &Arc<Cache>, key: &Key) -> bool {
        Arc::ptr_eq(&self.cache, cache) && self.key == *key
    }
}

impl Session {
    /// Asks the API server whether the owner still wants children. The news that a child is gone
    /// can arrive before the news that its owner is being deleted, as they travel on two watches.
    async fn confirm_owner(&self) -> Result<()> {
        if self.owner.deleting && self.finalizers().contains(&"foregroundDeletion") {
            return Err(Error::retry("no child is made during foreground deletion"));
        }
        let first_reconcile = self.worker.status.is_unwritten(&self.owner_value);
        if first_reconcile || self.record().owner_confirmed {
            return Ok(());
        }
        let (api, kind) = (&self.context().api, &self.worker.spec.kind);
        match api.get(kind, &self.owner.key).await? {
            Some(live) if live.uid == self.owner.uid && live.deleting == self.owner.deleting => {
                self.record().owner_confirmed = true;
                Ok(())
            }
            _ => Err(Error::stale("its owner is being deleted")),
        }
    }

    /// Deletes the children that this reconcile never asked for.
    pub(super) async fn prune(&self) -> Result<()> {
        for cache in &self.worker.owned {
            if cache.kind.is("", "PersistentVolumeClaim") && !self.worker.spec.prunes_claims {
                continue;
            }
            for child in cache.owned_by(&self.owner) {
                let wanted = {
                    let record = self.record();
                    record
                        .kept
                        .contains(&(cache.kind.qualified_plural(), child.key.clone()))
                        || record.children.iter().any(|it| it.is(cache, &child.key))
                };
                if !wanted {
                    self.delete_child(cache, &child).await?;
                }
            }
        }
        Ok(())
    }

    async fn delete_child(&self, cache: &Arc<Cache>, child: &Arc<Object>) -> Result<()> {
        if child.deleting {
            return Ok(());
        }
        let what = format!("{} {}", cache.kind.name(), child.key.name);
        let deleted = self.context().api.delete(&cache.kind, child).await;
        deleted.map_err(|error| Error::from(error).while_doing(format!("cannot delete {what}")))?;
        tracing::info!("deleted {what}");
        let write = Write::Removed(cache.clone(), child.clone());
        self.record().writes.push(write);
        Ok(())
    }
}

/// One of ours that `kubectl delete --cascade=orphan` or an edit left without an owner.
fn is_our_orphan(object: &Object) -> bool {
    object.owner.is_none() && object.labelled && object.applied_hash.is_some()
}

pub(super) fn stale_if_outdated(error: kube::Error) -> Error {
    if is_outdated(&error) {
        Error::stale("it has changed or gone")
    } else {
        error.into()
    }
}
