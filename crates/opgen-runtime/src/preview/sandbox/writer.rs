//! One write in the sandbox: the back end judges it, the world remembers it, and the journal notes it.

use std::{sync::Arc, time::Instant};

use kube::core::Status;
use serde_json::Value;

use super::{
    backend::{Action, Backend, Presence, ProposedWrite, refusal},
    journal::{Id, SharedJournal, Verb, Write},
    local,
    world::{FieldOwners, World},
};
use crate::{
    cluster::seam::Dependents,
    decisions::drift::all_fields_of,
    model::{
        error::Error,
        kind::Kind,
        object::{Key, Object},
    },
};

#[derive(Clone, Copy)]
pub(super) struct Writer<'a> {
    pub world: &'a World,
    pub backend: &'a dyn Backend,
    pub journal: &'a SharedJournal,
    pub kind: &'a Kind,
}

impl Writer<'_> {
    pub fn is_stored(&self, key: &Key) -> bool {
        self.world.presence(self.kind, key) == Presence::Stored
    }

    pub async fn check_create(&self, key: &Key, body: &Value) -> kube::Result<()> {
        self.judge(key, Action::CheckCreate(body)).await.map(drop)
    }

    pub async fn create(&self, key: &Key, body: &Value) -> kube::Result<Arc<Object>> {
        let world = self.world;
        let kind = self.kind;
        let require_absent = || match world.get(kind, key).map_err(failed)? {
            Some(_) => Err(refusal(409, "AlreadyExists", "it exists")),
            None => Ok(()),
        };
        require_absent()?;
        let presence = world.presence_once_created(kind, key);
        let judged = self.judge_as(key, presence, Action::Apply(body)).await?;
        // Another reconcile may have taken the name while the server judged.
        require_absent()?;
        let object = judged.map_or_else(|| body.clone(), |judged| judged.value());
        let created = world
            .create(kind, key, object, owning(body))
            .map_err(failed)?;
        world.with_entry(kind, key, |entry| entry.applied = body.clone());
        self.note(Verb::Apply, key, None, Some(created.clone()), body.clone());
        Ok(created)
    }

    pub async fn apply(&self, before: Arc<Object>, body: Value) -> kube::Result<Arc<Object>> {
        let world = self.world;
        let kind = self.kind;
        let key = &before.key.clone();
        let judged = match self.judge(key, Action::Apply(&body)).await {
            Err(kube::Error::Api(refusal)) => {
                self.judge_with_amendments(key, &body, refusal).await?
            }
            judged => judged?,
        };
        let judged = judged.filter(|_| self.is_stored(key));
        let before = self.as_judged(before, judged.as_deref()).await?;
        let (earlier, patches) = world.notes(kind, key);
        let after = match judged {
            Some(judged) => patches.iter().fold(judged.value(), local::merged),
            None => local::applied(before.value(), &earlier, &body),
        };
        let after = world
            .update(kind, &before, after, owning(&body))
            .map_err(failed)?;
        if !Arc::ptr_eq(&before, &after) {
            world.with_entry(kind, key, |entry| entry.applied = body.clone());
            self.note(Verb::Apply, key, Some(before), Some(after.clone()), body);
        }
        Ok(after)
    }

    pub async fn merge(
        &self,
        verb: Verb,
        before: Arc<Object>,
        subresource: Option<&str>,
        patch: Value,
    ) -> kube::Result<Arc<Object>> {
        let world = self.world;
        let kind = self.kind;
        let key = &before.key.clone();
        let judged = self.judge(key, Action::Merge(subresource, &patch)).await?;
        let id = Id::new(kind, key);
        self.journal.lock().amended.push(id.clone());
        if !patch["metadata"]["managedFields"].is_null() {
            if before.has_former_writer {
                self.doubt(format!("{id} has to be taken over from another writer first, whose other fields then go too"));
            }
            return Ok(before);
        }
        // The server's copy lacks the sandbox's earlier changes.
        let judged = judged.filter(|_| !self.has_changed(key));
        let before = self.as_judged(before, judged.as_deref()).await?;
        let (after, owners) = match judged {
            Some(judged) => (judged.value(), FieldOwners::of(&judged)),
            None => (
                local::merged(before.value(), &patch),
                FieldOwners::of(&before),
            ),
        };
        let after = world.update(kind, &before, after, owners).map_err(failed)?;
        world.note_patch(kind, &before, &after, &patch);
        if !Arc::ptr_eq(&before, &after) {
            self.note(verb, key, Some(before), Some(after.clone()), patch);
        }
        Ok(after)
    }

    /// `whole` is the object that has `scale`, if that can be read.
    pub async fn scale(
        &self,
        scale: Arc<Object>,
        whole: Option<Arc<Object>>,
        patch: Value,
    ) -> kube::Result<Arc<Object>> {
        let key = &scale.key.clone();
        self.judge(key, Action::Merge(Some("scale"), &patch))
            .await?;
        let scaled = local::merged(scale.value(), &patch);
        let scaled = self
            .world
            .parsed(&scaled, FieldOwners::default())
            .map_err(failed)?;
        // A CRD may keep its replicas in another field.
        match whole
            .filter(|whole| !self.kind.is_custom() || whole.value()["spec"]["replicas"].is_number())
        {
            Some(whole) => {
                let after = self
                    .world
                    .patch(self.kind, &whole, &patch)
                    .map_err(failed)?;
                self.note(Verb::Edit, key, Some(whole), Some(after), patch);
            }
            None => self.journal.lock().writes.push(Write {
                is_remembered: false,
                ..self.write(Verb::Edit, key, Some(scale), Some(scaled.clone()), patch)
            }),
        }
        Ok(scaled)
    }

    pub async fn delete(&self, target: &Arc<Object>, dependents: Dependents) -> kube::Result<()> {
        self.judge(&target.key, Action::Delete(dependents)).await?;
        self.begin_deletion(Verb::Delete(dependents), target, dependents)
    }

    pub async fn evict(&self, pod: &Arc<Object>) -> kube::Result<bool> {
        let presence = self.world.presence(self.kind, &pod.key);
        let is_evicted = self.backend.evict(self.kind, &pod.key, presence).await?;
        if is_evicted {
            self.begin_deletion(Verb::Evict, pod, Dependents::Deleted)?;
        }
        Ok(is_evicted)
    }

    /// It goes now, whatever its finalizers.
    pub fn remove(&self, target: &Arc<Object>, dependents: Dependents) -> kube::Result<()> {
        self.world.remove(self.kind, target);
        if dependents != Dependents::Orphaned {
            for (kind, child) in &self.world.dependents_of(target) {
                Writer { kind, ..*self }.begin_deletion(
                    Verb::Collect,
                    child,
                    Dependents::Deleted,
                )?;
            }
        }
        Ok(())
    }

    fn begin_deletion(
        &self,
        verb: Verb,
        target: &Arc<Object>,
        dependents: Dependents,
    ) -> kube::Result<()> {
        self.note(verb, &target.key, Some(target.clone()), None, Value::Null);
        if self.world.is_held(self.kind, target) {
            self.world
                .mark_deleted(self.kind, target)
                .map(drop)
                .map_err(failed)
        } else {
            self.remove(target, dependents)
        }
    }

    async fn judge(&self, key: &Key, action: Action<'_>) -> kube::Result<Option<Arc<Object>>> {
        self.judge_as(key, self.world.presence(self.kind, key), action)
            .await
    }

    /// A refusal for the lack of something that only the sandbox has made is no refusal.
    async fn judge_as(
        &self,
        key: &Key,
        presence: Presence,
        action: Action<'_>,
    ) -> kube::Result<Option<Arc<Object>>> {
        let kind = self.kind;
        let judged = self
            .backend
            .judge(ProposedWrite {
                kind,
                key,
                presence,
                action,
            })
            .await;
        if let Err(kube::Error::Api(status)) = &judged
            && let Some((start, _)) = status.message.split_once("\" not found")
            && let Some(needed) = start
                .rsplit('"')
                .next()
                .and_then(|name| self.world.new_object_named(name))
        {
            self.doubt(format!(
                "the server can judge {} only once {needed} exists",
                Id::new(kind, key)
            ));
            return Ok(None);
        }
        judged
    }

    /// The server has stored none of the patches that were to clear the way, so it judges them and the
    /// apply as one.
    async fn judge_with_amendments(
        &self,
        key: &Key,
        body: &Value,
        refusal: Box<Status>,
    ) -> kube::Result<Option<Arc<Object>>> {
        let is_amended = self
            .journal
            .lock()
            .amended
            .contains(&Id::new(self.kind, key));
        if is_amended && refusal.code == 422 {
            let patch = local::without_refused_fields(body, &refusal);
            if let Ok(judged) = self.judge(key, Action::Merge(None, &patch)).await {
                return Ok(judged);
            }
        }
        Err(kube::Error::Api(refusal))
    }

    /// What the server started from. Others may have written since it was listed, which is not our change.
    async fn as_judged(
        &self,
        before: Arc<Object>,
        judged: Option<&Object>,
    ) -> kube::Result<Arc<Object>> {
        let has_moved =
            judged.is_some_and(|judged| judged.resource_version != before.resource_version);
        let now = match self
            .backend
            .api()
            .filter(|_| has_moved && !self.has_changed(&before.key))
        {
            Some(api) => api.get(self.kind, &before.key).await?,
            None => None,
        };
        self.require_latest(&before)?;
        Ok(now.unwrap_or(before))
    }

    /// Reconciles run side by side, and one must not undo what another has written since it read.
    pub fn require_latest(&self, target: &Object) -> kube::Result<()> {
        match self.world.changed(self.kind, &target.key).map_err(failed)? {
            Some(latest)
                if latest
                    .as_ref()
                    .is_none_or(|latest| latest.resource_version != target.resource_version) =>
            {
                Err(refusal(409, "Conflict", "it has changed"))
            }
            _ => Ok(()),
        }
    }

    fn has_changed(&self, key: &Key) -> bool {
        !matches!(self.world.changed(self.kind, key), Ok(None))
    }

    fn doubt(&self, doubt: String) {
        self.journal.lock().doubts.push(doubt);
    }

    fn note(
        &self,
        verb: Verb,
        key: &Key,
        before: Option<Arc<Object>>,
        after: Option<Arc<Object>>,
        sent: Value,
    ) {
        self.journal
            .lock()
            .writes
            .push(self.write(verb, key, before, after, sent));
    }

    fn write(
        &self,
        verb: Verb,
        key: &Key,
        before: Option<Arc<Object>>,
        after: Option<Arc<Object>>,
        sent: Value,
    ) -> Write {
        Write {
            at: Instant::now(),
            kind: self.kind.clone(),
            key: key.clone(),
            verb,
            before,
            after,
            sent,
            is_remembered: true,
        }
    }
}

fn owning(body: &Value) -> FieldOwners {
    FieldOwners {
        ours: Some(all_fields_of(body)),
        has_former_writer: false,
    }
}

pub(super) fn failed(error: Error) -> kube::Error {
    kube::Error::Service(error.message.into())
}
