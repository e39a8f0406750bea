//! Requests about the object being reconciled.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::session::Session;
use crate::{
    cluster::{api::stale_if_outdated, seam::Reply},
    decisions::{status::Authored, summary::Summary},
    error::{Error, Result},
    object::Object,
};

/// Asks the API server whether the owner still wants children. The news that a child is gone can
/// arrive before the news that its owner is being deleted, as they travel on two watches.
pub(super) async fn confirm(session: &Session) -> Result<()> {
    let (controller, owner) = (&session.controller, &session.owner);
    if owner.deleting && session.finalizers().contains(&"foregroundDeletion") {
        return Err(Error::retry("no child is made during foreground deletion"));
    }
    let first_reconcile = controller.status.is_unwritten(&session.owner_value);
    if first_reconcile || session.record().owner_confirmed {
        return Ok(());
    }
    match session.cluster.get(&controller.kind, &owner.key).await? {
        Some(live) if live.uid == owner.uid && live.deleting == owner.deleting => {
            session.record().owner_confirmed = true;
            Ok(())
        }
        _ => Err(Error::stale("its owner is being deleted")),
    }
}

/// Whether the cache has lost it, or has another object under its name.
pub(super) fn has_gone(session: &Session) -> bool {
    let cache = session.cluster.cache(&session.controller.reconciled());
    let cached = cache.ok().and_then(|cache| cache.get(&session.owner.key));
    cached.is_none_or(|cached| cached.uid != session.owner.uid)
}

/// Returns whether the status changed.
pub(super) async fn write_status(
    session: &Session,
    authored: Authored,
    summary: &Summary,
) -> Result<bool> {
    let shape = &session.controller.status;
    let Some(patch) = shape.patch(&session.owner_value, authored, summary, Timestamp::now()) else {
        return Ok(false);
    };
    let (view, before) = (session.controller.reconciled(), latest(session));
    let writing = session.cluster.merge(&view, &before, Some("status"), patch);
    await_write(session, writing, "cannot write the status").await?;
    Ok(before.resource_version != latest(session).resource_version)
}

pub(super) async fn set_finalizers(session: &Session, finalizers: &[&str]) -> Result<()> {
    let (view, before) = (session.controller.reconciled(), latest(session));
    let writing = session.cluster.set_finalizers(&view, &before, finalizers);
    await_write(session, writing, "cannot set finalizers").await
}

fn latest(session: &Session) -> Arc<Object> {
    session.record().latest_owner.clone()
}

async fn await_write(
    session: &Session,
    writing: Reply<'_, Arc<Object>>,
    failure: &str,
) -> Result<()> {
    let written = writing.await.map_err(stale_if_outdated);
    session.record().latest_owner = written.map_err(|error| error.while_doing(failure))?;
    Ok(())
}
