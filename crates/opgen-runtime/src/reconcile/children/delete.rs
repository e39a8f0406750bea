//! Deletes children: one that the author names, those that a reconcile never asked for, and those that
//! Kubernetes will not collect with their owner.

use std::sync::Arc;

use kube::core::Selector;

use super::lookup::Children;
use crate::{
    cluster::{
        api::{is_outdated, is_unserved},
        seam::{Dependents, Query, Scope, View},
    },
    decisions::{
        events::{Event, EventType},
        pruning::Seen,
    },
    error::{Class, Error, Result},
    object::{Key, Object, mark::OWNER_UID},
    reconcile::{confirm, events, session::Session, transcript},
};

const ATTEMPTS: usize = 8;

pub(crate) async fn delete(children: &Children, name: &str) -> Result<()> {
    match children.get(name)? {
        Some(child) => delete_found(children, child, Dependents::Deleted).await,
        None => Ok(()),
    }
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

/// Returns what it has to wait for, if it could not finish.
pub(crate) async fn prune(session: &Session) -> Result<Option<String>> {
    let controller = &session.controller;
    for view in (controller.views.iter()).filter(|view| view.scope.has_children()) {
        let mut exempt = controller.never_pruned.iter();
        if exempt.any(|it| it.is(view.kind.group(), view.kind.name()))
            || session.record().absent_kinds.contains(&view.kind)
        {
            continue;
        }
        let mut cached = session.cluster.cache(view)?.owned_by(&session.owner);
        cached.retain(|it| it.is_marked() == (view.scope == Scope::Managed));
        let unwanted =
            (session.record().children).to_prune(&view.kind, cached, controller.prunes_claims);
        for child in unwanted {
            let (what, uid) = (describe(view, &child), child.uid.clone());
            match send(session, view, child, Dependents::Deleted).await {
                Ok(true) => {
                    session.record().conclusion.pruned.push(uid);
                    let note = format!("deleted {what}, which the reconciler no longer asks for");
                    events::send(session, Event::new(EventType::Normal, "Pruned", note)).await;
                }
                Ok(false) => {}
                Err(error) if error.class == Class::Waiting => {
                    let what = error.message.trim_start_matches("waiting for ");
                    return Ok(Some(what.to_owned()));
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(None)
}

/// Before the finalizer goes. The server is asked, as a child that is missed now stays for good.
pub(crate) async fn delete_marked(session: &Session) -> Result<()> {
    let (controller, owner) = (&session.controller, &session.owner);
    let query = Query {
        key: Key::new("", ""),
        labels: Selector::from_iter([(OWNER_UID.to_owned(), owner.uid.to_string())]),
    };
    for view in (controller.views.iter()).filter(|view| view.scope == Scope::Managed) {
        let mut children = match session.cluster.list(view, &query).await {
            Err(error) if is_unserved(&error) => continue,
            listed => listed.map_err(|error| {
                Error::from(error)
                    .while_doing(format!("cannot list {}", view.kind.qualified_plural()))
            })?,
        };
        // Somebody may have taken the label off one.
        let mut cached = session.cluster.cache(view)?.owned_by(owner);
        cached.retain(|it| !children.iter().any(|listed| listed.uid == it.uid));
        children.extend(cached);
        children.retain(|it| it.is_marked() && it.is_owned_by(owner) && !it.deleting);
        for child in children {
            if is_retained(session, view, &child)? {
                transcript::retained(session, &child);
                tracing::info!("retained {}", describe(view, &child));
            } else {
                send(session, view, child, Dependents::Deleted).await?;
            }
        }
    }
    Ok(())
}

fn is_retained(session: &Session, view: &View, child: &Object) -> Result<bool> {
    session.note_read(&view.kind, child);
    let mut rules = session.controller.retention.iter();
    let rule = rules.rfind(|(kind, _)| *kind == view.kind);
    rule.map_or(Ok(false), |(_, retains)| retains(&session.owner, child))
}

/// False if it is no longer the owner's to delete.
async fn send(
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
            match live.filter(|it| it.uid == child.uid && !it.deleting) {
                None => {}
                Some(_) if !is_outdated(&error) => return Err(failed(error)),
                Some(live) if !live.labelled || !live.is_owned_by(&session.owner) => {
                    return Ok(false);
                }
                Some(live) if live.applied_hash != child.applied_hash => break,
                // It may now be one to retain.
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

fn describe(view: &View, child: &Object) -> String {
    match child.is_marked() {
        true => format!("{} {}", view.kind.name(), child.key),
        false => format!("{} {}", view.kind.name(), child.key.name),
    }
}
