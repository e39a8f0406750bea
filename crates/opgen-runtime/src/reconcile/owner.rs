//! Requests about the object being reconciled.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::session::Session;
use crate::{
    cluster::api::stale_if_outdated,
    decisions::{status::Authored, summary::Summary},
    error::{Error, Result},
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
    let written = merge(session, Some("status"), patch).await;
    written.map_err(|error| error.while_doing("cannot write the status"))
}

pub(super) async fn set_finalizers(session: &Session, finalizers: &[&str]) -> Result<()> {
    let patch = json!({"metadata": {"finalizers": finalizers}});
    let written = merge(session, None, patch).await.map(drop);
    written.map_err(|error| error.while_doing("cannot set finalizers"))
}

/// Returns whether that made a new version.
async fn merge(session: &Session, subresource: Option<&str>, patch: Value) -> Result<bool> {
    let view = session.controller.reconciled();
    let before = session.record().latest_owner.clone();
    let after = session.cluster.merge(&view, &before, subresource, patch);
    let after = after.await.map_err(stale_if_outdated)?;
    let has_changed = before.resource_version != after.resource_version;
    session.record().latest_owner = after;
    Ok(has_changed)
}
