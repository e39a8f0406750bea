//! Creates, adopts, updates and repairs a child.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::lookup::Children;
use crate::{
    cluster::api::{code, stale_if_outdated},
    decisions::{
        conflict::{describe_conflict, list_reset_patch},
        desired::{Parent, child_body},
        drift::Difference,
        ownership::Ownership,
        pruning::Seen,
    },
    error::{Class, Error, Result},
    object::{Key, Object},
    reconcile::{
        owner,
        session::{FieldConflict, Session},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Apply,
    CreateOnce,
}

pub(crate) async fn apply(children: &Children, desired: Value, mode: Mode) -> Result<Arc<Object>> {
    let (session, kind, metadata) = (&*children.session, children.kind(), &desired["metadata"]);
    let namespace = metadata["namespace"]
        .as_str()
        .unwrap_or(&children.namespace);
    let key = children.key(namespace, metadata["name"].as_str().unwrap_or_default())?;
    // Even if this fails, and the author carries on.
    session.record().children.keep(kind, &key);
    let parent = Parent {
        operator: session.operator.name,
        kind: &session.controller.kind,
        object: &session.owner,
        labels: &session.owner_value["metadata"]["labels"],
        inherited: &session.operator.selector_labels,
    };
    let body = child_body(&parent, kind, &key, desired)?;
    session.record().redactor.learn(kind, || body.clone());

    let mut applying = Applying {
        children,
        session,
        body,
        mode,
    };
    let child = match children.current(&key)? {
        Some(live) => applying.update(live).await,
        None => applying.create(&key).await,
    };
    let child = child.map_err(|error| match error.class {
        Class::Waiting => error,
        _ => error.while_doing(format!("cannot apply {} {}", kind.name(), key.name)),
    })?;
    children.note(key, Seen::Present(child.clone()));
    Ok(child)
}

struct Applying<'a> {
    children: &'a Children,
    session: &'a Session,
    body: Value,
    mode: Mode,
}

impl Applying<'_> {
    async fn create(&mut self, key: &Key) -> Result<Arc<Object>> {
        let (cluster, view) = (&self.session.cluster, &self.children.view);
        owner::confirm(self.session).await?;
        match cluster.create(view, key, &mut self.body).await {
            Err(error) if code(&error) == Some(409) => {
                let live = cluster.get(&view.kind, key).await?;
                let live = live.ok_or_else(|| Error::stale("it has just been deleted"))?;
                self.update(live).await
            }
            created => Ok(created?),
        }
    }

    async fn update(&self, live: Arc<Object>) -> Result<Arc<Object>> {
        let (session, kind) = (self.session, self.children.kind());
        let ownership = Ownership::of(kind, &live, &session.controller.kind, &session.owner)?;
        // Adopting is a repair too, and one reconcile counts as one.
        let is_adopted = ownership != Ownership::Child;
        if is_adopted && self.must_put_off_repair(&live).await? {
            return Ok(live);
        }
        let live = self.adopt(live, ownership).await?;
        if matches!(self.children.seen(&live.key), Some(Seen::NotFound)) {
            return Err(Error::stale("it exists, though a read found nothing"));
        }
        if self.mode == Mode::CreateOnce || live.deleting {
            return Ok(live);
        }
        let difference = session.record().memory.drift.difference(&self.body, &live);
        match difference {
            Difference::None => Ok(live),
            Difference::Drifted if !is_adopted && self.must_put_off_repair(&live).await? => {
                Ok(live)
            }
            Difference::Drifted | Difference::Outdated => self.overwrite(&live).await,
        }
    }

    async fn adopt(&self, live: Arc<Object>, ownership: Ownership) -> Result<Arc<Object>> {
        let Some(patch) = ownership.adoption_patch(&live, &self.body) else {
            return Ok(live);
        };
        if ownership == Ownership::Orphan {
            owner::confirm(self.session).await?;
        }
        let adopted = (self.session.cluster).merge(&self.children.view, &live, None, patch);
        adopted.await.map_err(stale_if_outdated)
    }

    async fn overwrite(&self, live: &Arc<Object>) -> Result<Arc<Object>> {
        let (cluster, view) = (&self.session.cluster, &self.children.view);
        let mut applied = cluster.apply(view, live, self.body.clone()).await;
        if let Err(kube::Error::Api(refusal)) = &applied
            && let Some(patch) = list_reset_patch(refusal, &self.body, live.value())
            && cluster.merge(view, live, None, patch).await.is_ok()
        {
            applied = cluster.apply(view, live, self.body.clone()).await;
        }
        let applied = applied.map_err(stale_if_outdated)?;
        (self.session.record().memory.drift).applied(&self.body, &applied);
        Ok(applied)
    }

    /// Counts a repair of `live`. If those keep being undone, notes the conflict instead.
    async fn must_put_off_repair(&self, live: &Object) -> Result<bool> {
        let (session, kind) = (self.session, self.children.kind());
        let allowed = (session.record().memory.repairs).try_repair(&live.uid, Instant::now());
        let Err(retry_after) = allowed else {
            return Ok(false);
        };
        let whole = session.cluster.get_with_managed_fields(kind, &live.key);
        let whole = whole.await.map_err(stale_if_outdated)?;
        let conflict = describe_conflict(&self.body, &whole, session.operator.name);
        session.record().field_conflict = Some(FieldConflict {
            message: format!("{} {}: {conflict}", kind.name(), live.key.name),
            retry_after,
        });
        Ok(true)
    }
}
