//! Deletes or evicts an object that is not a child.

use kube::api::ObjectMeta;

use super::{confirm, reach::Reach, target::Pinned};
use crate::{cluster::api::is_outdated, error::Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Removal {
    Delete,
    Evict,
}

/// False if a disruption budget forbids it now.
pub(crate) async fn remove(reach: &Reach, metadata: &ObjectMeta, removal: Removal) -> Result<bool> {
    let Pinned { key, uid, .. } = Pinned::new(reach, metadata)?;
    if metadata.deletion_timestamp.is_some() {
        return Ok(true);
    }
    let (session, kind, uid) = (&*reach.session, reach.kind(), uid.unwrap_or_default());
    let what = format!("{} {key}", kind.name());
    confirm::all_is_current(session, &what).await?;
    let (verb, past, answer) = match removal {
        Removal::Delete => {
            let deleted = session.cluster.delete_by_uid(kind, &key, &uid).await;
            ("delete", "deleted", deleted.map(|()| true))
        }
        Removal::Evict => (
            "evict",
            "evicted",
            session.cluster.evict(kind, &key, &uid).await,
        ),
    };
    match answer {
        Ok(true) => tracing::info!("{past} {what}"),
        Ok(false) => return Ok(false),
        Err(error) if has_gone(&error) => {}
        Err(error) => return Err(reach.failed(verb, &key, error)),
    }
    Ok(true)
}

/// An eviction also gets a 409 when it loses a race for the budget.
fn has_gone(error: &kube::Error) -> bool {
    let names_the_uid = |it: &kube::core::Status| it.code == 404 || it.message.contains("UID");
    is_outdated(error) && matches!(error, kube::Error::Api(status) if names_the_uid(status))
}
