//! Deletes children: one that the author names, or those that a reconcile never asked for.

use std::sync::Arc;

use super::lookup::Children;
use crate::{
    cluster::{
        api::is_outdated,
        seam::{Scope, View},
    },
    decisions::{
        events::{Event, EventType},
        pruning::Seen,
    },
    error::{Class, Error, Result},
    object::Object,
    reconcile::{confirm, events, session::Session},
};

const ATTEMPTS: usize = 8;

pub(crate) async fn delete(children: &Children, name: &str) -> Result<()> {
    let Some(child) = children.get(name)? else {
        return Ok(());
    };
    if !child.deleting {
        send(children.session(), &children.view, child.clone()).await?;
    }
    children.note(child.key.clone(), Seen::Deleted(child));
    Ok(())
}

/// Returns what it has to wait for, if it could not finish.
pub(crate) async fn prune(session: &Session) -> Result<Option<String>> {
    let controller = &session.controller;
    for view in (controller.views.iter()).filter(|view| view.scope == Scope::Children) {
        let mut exempt = controller.never_pruned.iter();
        if exempt.any(|it| it.is(view.kind.group(), view.kind.name()))
            || session.record().absent_kinds.contains(&view.kind)
        {
            continue;
        }
        let cached = session.cluster.cache(view)?.owned_by(&session.owner);
        let unwanted =
            (session.record().children).to_prune(&view.kind, cached, controller.prunes_claims);
        for child in unwanted {
            let what = describe(view, &child);
            match send(session, view, child).await {
                Ok(true) => {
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

/// False if it is no longer the owner's to delete.
async fn send(session: &Session, view: &View, mut child: Arc<Object>) -> Result<bool> {
    let what = describe(view, &child);
    session.record().redactor.learn_name(&child.key.name);
    let failed = |error| Error::from(error).while_doing(format!("cannot delete {what}"));
    for _ in 0..ATTEMPTS {
        confirm::all_is_current(session, &what).await?;
        if let Err(error) = session.cluster.delete(view, &child).await {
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
    format!("{} {}", view.kind.name(), child.key.name)
}
