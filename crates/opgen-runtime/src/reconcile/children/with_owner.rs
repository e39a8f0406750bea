//! What becomes of the children of `Manages` when their owner is deleted. Kubernetes does not know of them.

use std::sync::Arc;

use kube::core::Selector;
use opgen_common::stored::{CASCADE, OWNER, OWNER_UID, RETAINED};
use serde_json::json;

use super::{
    delete::{describe, send},
    loss::forbidden_loss,
    prune::keep,
};
use crate::{
    cluster::{
        api::{is_unserved, stale_if_outdated},
        seam::{Dependents, Query, Scope, View},
    },
    model::{
        error::{Error, Result},
        object::Object,
    },
    reconcile::{finalizers, owner, session::Session, transcript},
};

/// Records a deletion with `--cascade=orphan` before anything else is done, as its finalizer soon goes.
pub(crate) async fn remember_orphaning(session: &Session) -> Result<()> {
    if session.holds("orphan") || session.cluster.saw_orphaning() {
        owner::annotate(session, &json!({CASCADE: "orphan"})).await?;
    }
    Ok(())
}

/// Deletes, retains or orphans each child, before the finalizer goes.
pub(crate) async fn delete_with_owner(session: &Session) -> Result<()> {
    let are_orphaned = owner::latest(session).1["metadata"]["annotations"][CASCADE] == "orphan";
    let views = session.controller.views.iter();
    for view in views.filter(|view| view.scope == Scope::Managed) {
        for child in list(session, view).await? {
            if are_orphaned {
                orphan(session, view, &child).await?;
            } else if is_retained(session, view, &child)? {
                retain(session, view, &child).await?;
            } else {
                send(session, view, child, Dependents::Deleted).await?;
            }
        }
    }
    for kind in finalizers::former_kinds(session) {
        let view = kind.view();
        for child in kind.children(session).await? {
            // Whether the author wanted it retained went with the parameter.
            match forbidden_loss(session, &view.kind, &child, Dependents::Deleted) {
                _ if child.deleting => {}
                _ if are_orphaned => orphan(session, &view, &child).await?,
                Some(loss) => keep(session, &view, &child, loss).await?,
                None => drop(send(session, &view, child, Dependents::Deleted).await?),
            }
        }
    }
    Ok(())
}

/// Lists the children from the server and not the cache, as one that is missed now stays for good.
async fn list(session: &Session, view: &View) -> Result<Vec<Arc<Object>>> {
    let owner = &session.owner;
    let query = Query::labelled(Selector::from_iter([(
        OWNER_UID.to_owned(),
        owner.uid.to_string(),
    )]));
    let mut children = match session.cluster.list(view, &query).await {
        Err(error) if is_unserved(&error) => return Ok(Vec::new()),
        listed => listed.map_err(|error| {
            Error::from(error).while_doing(format!("cannot list {}", view.kind.qualified_plural()))
        })?,
    };
    // Somebody may have taken the label off one.
    let mut cached = session.cluster.cache(view)?.owned_by(owner);
    cached.retain(|child| !children.iter().any(|listed| listed.uid == child.uid));
    children.extend(cached);
    children.retain(|child| child.is_marked() && child.is_owned_by(owner) && !child.deleting);
    Ok(children)
}

fn is_retained(session: &Session, view: &View, child: &Object) -> Result<bool> {
    session.note_read(&view.kind, child);
    let mut rules = session.controller.retention.iter();
    let rule = rules.rfind(|(kind, _)| *kind == view.kind);
    rule.map_or(Ok(false), |(_, retains)| retains(&session.owner, child))
}

/// Leaves the child, with an annotation that tells it from the child of an owner that was restored with a new uid.
async fn retain(session: &Session, view: &View, child: &Object) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {RETAINED: *session.owner.uid}}});
    let action = format!("cannot retain {}", describe(view, child));
    let retained = session.cluster.annotate(view, child, patch).await;
    retained.map_err(|error| stale_if_outdated(error).while_doing(action))?;
    transcript::retained(session, child);
    tracing::info!("retained {}", describe(view, child));
    Ok(())
}

/// Takes the mark off. Without it the child is nobody's, as a child of `Owns` is without its owner reference.
async fn orphan(session: &Session, view: &View, child: &Object) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {OWNER: null}, "labels": {OWNER_UID: null}}});
    let action = format!("cannot orphan {}", describe(view, child));
    let orphaned = session.cluster.merge(view, child, None, patch).await;
    orphaned.map_err(|error| stale_if_outdated(error).while_doing(action))?;
    tracing::info!("orphaned {}", describe(view, child));
    Ok(())
}
