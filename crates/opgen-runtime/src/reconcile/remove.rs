//! Deletes or evicts an object that is not a child.

use kube::api::{ObjectMeta, Preconditions};

use super::{confirm, handle_scope::HandleScope, target::Pinned};
use crate::{
    cluster::api::is_outdated,
    model::error::{Error, Result},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Removal {
    Delete,
    Evict,
}

/// Returns false if a disruption budget forbids it now.
pub(crate) async fn remove(
    scope: &HandleScope,
    metadata: &ObjectMeta,
    removal: Removal,
) -> Result<bool> {
    let Pinned { key, uid, .. } = Pinned::new(scope, metadata)?;
    if metadata.deletion_timestamp.is_some() {
        return Ok(true);
    }
    let cluster = &scope.cluster;
    let session = scope.caller.session();
    let kind = scope.kind();
    let uid = uid.unwrap_or_default();
    let what = format!("{} {key}", kind.name());
    // The request names a version if the object may have changed since it was read. That is so if the
    // confirmation found a change and went ahead, and always for a task, whose reads are not confirmed.
    let may_be_outdated = match session {
        Some(session) => {
            confirm::all_is_current(session, &what).await?;
            session.record().evidence.is_overruled
        }
        None => true,
    };
    let only = Preconditions {
        uid: Some(uid.clone()),
        resource_version: metadata
            .resource_version
            .clone()
            .filter(|_| may_be_outdated),
    };
    let (verb, past, answer) = match removal {
        Removal::Delete => {
            let deleted = cluster.delete_other(kind, &key, only).await;
            ("delete", "deleted", deleted.map(|()| true))
        }
        Removal::Evict => ("evict", "evicted", cluster.evict(kind, &key, only).await),
    };
    match answer {
        Ok(true) => tracing::info!("{past} {what}"),
        Ok(false) => return Ok(false),
        Err(error) if has_gone(&error) => {}
        Err(error) if may_be_outdated && is_outdated(&error) => {
            return Err(Error::stale(format!("{what} has changed")));
        }
        Err(error) => return Err(scope.failed(verb, &key, error)),
    }
    if let Some(session) = session {
        session.record().evidence.removed.push(uid);
    }
    Ok(true)
}

/// A 409 alone does not say so, as an eviction also gets one when it loses a race for the budget.
fn has_gone(error: &kube::Error) -> bool {
    let names_the_uid =
        |status: &kube::core::Status| status.code == 404 || status.message.contains("UID");
    is_outdated(error) && matches!(error, kube::Error::Api(status) if names_the_uid(status))
}
