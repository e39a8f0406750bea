//! Deletes one child, once the API server has confirmed what the decision was based on.

use std::sync::Arc;

use super::lookup::Children;
use crate::{
    cluster::{
        api::is_outdated,
        seam::{Dependents, View},
    },
    decisions::pruning::Seen,
    model::{
        error::{Error, Result},
        object::{Key, Object},
    },
    reconcile::{confirm, session::Session},
};

const ATTEMPTS: usize = 8;

pub(crate) async fn delete(children: &Children, name: &str) -> Result<()> {
    let deleted = match children.get(name) {
        Ok(Some(child)) => delete_found(children, child, Dependents::Deleted).await,
        absent => absent.map(drop),
    };
    children.note_writing(&Key::new(&children.scope.namespace, name), deleted)
}

pub(super) async fn delete_found(
    children: &Children,
    child: Arc<Object>,
    dependents: Dependents,
) -> Result<()> {
    if !child.deleting {
        send(
            children.session(),
            &children.view,
            child.clone(),
            dependents,
        )
        .await?;
    }
    children.note(child.key.clone(), Seen::Deleted(child));
    Ok(())
}

/// Deletes `child`. Returns false if it is no longer the owner's to delete.
pub(super) async fn send(
    session: &Session,
    view: &View,
    mut child: Arc<Object>,
    dependents: Dependents,
) -> Result<bool> {
    let what = describe(view, &child);
    session.record().redactor.learn_name(&child.key.name);
    let failed = |error| Error::from(error).while_doing(format!("cannot delete {what}"));
    for _ in 0..ATTEMPTS {
        confirm::all_is_current(session, &what).await?;
        if let Err(error) = session.cluster.delete(view, &child, dependents).await {
            // It may have landed although its reply was lost.
            let Ok(live) = session.cluster.refresh(view, &child.key).await else {
                return Err(failed(error));
            };
            match live.filter(|live| live.uid == child.uid && !live.deleting) {
                None => {}
                Some(_) if !is_outdated(&error) => return Err(failed(error)),
                Some(live) if !live.labelled || !live.is_owned_by(&session.owner) => {
                    return Ok(false);
                }
                Some(live) if live.applied_hash != child.applied_hash => break,
                Some(live) if live.is_created_once != child.is_created_once => break,
                // The change may have made it one that the author wants retained, so that is decided again.
                Some(live) if live.is_marked() && session.owner.deleting => break,
                Some(live) => {
                    child = live;
                    continue;
                }
            }
        }
        tracing::info!("deleted {what}");
        return Ok(true);
    }
    Err(Error::stale(format!("{what} has changed")))
}

pub(super) fn describe(view: &View, child: &Object) -> String {
    if child.is_marked() {
        format!("{} {}", view.kind.name(), child.key)
    } else {
        format!("{} {}", view.kind.name(), child.key.name)
    }
}
