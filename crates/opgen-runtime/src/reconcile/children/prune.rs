//! The children that a reconcile has not asked for. They are deleted, kept because they cannot be made
//! again, or named in the status while they wait.

use std::sync::Arc;

use opgen_common::{irreplaceable::Loss, json::list};

use super::{
    delete::{describe, send},
    loss::forbidden_loss,
    marks::label_as_unused,
};
use crate::{
    cluster::seam::{Dependents, Scope, View},
    decisions::{
        events::{Event, EventType},
        pruning::Seen,
        readiness::Readiness,
    },
    model::{
        error::{Class, Result},
        object::Object,
    },
    reconcile::{events, failures::Attempt, finalizers, session::Session},
};

/// Prunes every such child. Returns what it has to wait for, if it could not finish. A child that the server will not delete is
/// noted as a failure, and keeps no other from going.
pub(crate) async fn prune(session: &Session) -> Result<Option<String>> {
    let pruning = async {
        for (view, child) in unasked_for(session) {
            // What a cache that does not follow the server holds may be long out of date.
            let readable = session
                .cluster
                .cache(view)?
                .require_readable(child.key.namespace());
            let pruned = match readable {
                Ok(()) => prune_one(session, view, &child).await,
                Err(error) => Err(error),
            };
            carry_on(session, view, &child, pruned)?;
        }
        prune_former_kinds(session).await
    };
    match pruning.await {
        Err(error) if session.record().evidence.was_overtaken && error.class == Class::Waiting => {
            Ok(Some(error.awaited().to_owned()))
        }
        ended => ended.map(|()| None),
    }
}

/// Notes how the pruning of one child ended. It fails only if the whole decision has to be made again.
fn carry_on(session: &Session, view: &View, child: &Object, result: Result<()>) -> Result<()> {
    match result {
        Err(error) if error.class == Class::Stale || session.record().evidence.was_overtaken => {
            return Err(error);
        }
        result => drop(session.note_attempt(Attempt::Write, &view.kind, &child.key, result)),
    }
    Ok(())
}

async fn prune_one(session: &Session, view: &View, child: &Arc<Object>) -> Result<()> {
    if child.deleting {
        return Ok(());
    }
    if let Some(loss) = forbidden_loss(session, &view.kind, child, Dependents::Deleted) {
        return keep(session, view, child, loss).await;
    }
    if send(session, view, child.clone(), Dependents::Deleted).await? {
        session.record().conclusion.pruned.push(child.uid.clone());
        let note = format!(
            "deleted {}, which the reconciler no longer asks for",
            describe(view, child)
        );
        events::send(session, Event::new(EventType::Normal, "Pruned", note)).await;
    }
    Ok(())
}

pub(super) async fn keep(session: &Session, view: &View, child: &Object, loss: Loss) -> Result<()> {
    if child.is_unused {
        return Ok(());
    }
    label_as_unused(session, view, child, true).await?;
    session.record().redactor.learn_name(&child.key.name);
    let note = format!(
        "kept {}, which the reconciler no longer asks for, as deleting it would {}; \
         delete it yourself if it is not needed",
        describe(view, child),
        loss.consequence()
    );
    tracing::warn!("{}", session.redact(&note));
    events::send(session, Event::new(EventType::Warning, "Kept", note)).await;
    Ok(())
}

/// The owner forgets a kind that is no longer managed once it has no child of it that it would delete. So
/// the permissions for that kind can then be retired.
async fn prune_former_kinds(session: &Session) -> Result<()> {
    let former = finalizers::former_kinds(session);
    if former.is_empty() {
        return Ok(());
    }
    let mut remaining = Vec::new();
    for kind in former {
        let view = kind.view();
        let mut has_children = false;
        for child in kind.children(session).await? {
            let is_asked_for = session
                .record()
                .children
                .is_asked_for(&view.kind, &child.key);
            if is_asked_for || session.controller.never_prunes(&view.kind) {
                has_children = true;
                continue;
            }
            let pruned = prune_one(session, &view, &child).await;
            has_children |= pruned.is_err();
            carry_on(session, &view, &child, pruned)?;
        }
        remaining.extend(has_children.then_some(kind));
    }
    finalizers::hold(session, &remaining).await
}

/// Takes the label off the kept children that the reconcile has asked for again, however it has ended.
pub(crate) async fn unlabel_those_in_use(session: &Session) -> Result<()> {
    for (view, cached) in cached(session).filter(|(_, child)| child.is_unused && !child.deleting) {
        let seen = session
            .record()
            .children
            .get(&view.kind, &cached.key)
            .cloned();
        let is_asked_for = session
            .record()
            .children
            .is_asked_for(&view.kind, &cached.key);
        let child = match seen {
            Some(Seen::Present(child)) => child,
            None if is_asked_for => cached,
            _ => continue,
        };
        if child.is_unused {
            let unlabelled = label_as_unused(session, view, &child, false).await?;
            session.note_written_child(&view.kind, unlabelled);
        }
    }
    Ok(())
}

/// The children that would go if the reconcile ended now and may prune. Whatever grants access comes first.
pub(crate) fn awaiting_pruning(session: &Session) -> Vec<String> {
    let mut awaiting = unasked_for(session);
    awaiting.retain(|(view, child)| {
        let is_pruned = session.record().conclusion.pruned.contains(&child.uid);
        !is_pruned
            && !child.deleting
            && forbidden_loss(session, &view.kind, child, Dependents::Deleted).is_none()
    });
    awaiting.sort_by_key(|(view, _)| {
        view.kind.group() != "rbac.authorization.k8s.io" && !view.kind.is("", "Secret")
    });
    let describe = |(view, child): &(&View, Arc<Object>)| {
        session.record().redactor.learn_name(&child.key.name);
        describe(view, child)
    };
    awaiting.iter().map(describe).collect()
}

/// The pruned children that a finalizer still holds. A binding grants access until it has gone.
pub(crate) fn held_by_finalizers(session: &Session) -> Vec<(String, Readiness)> {
    let held = unasked_for(session).into_iter().filter(|(_, child)| {
        let is_going = child.deleting || session.record().conclusion.pruned.contains(&child.uid);
        is_going && !list(&child.value()["metadata"]["finalizers"]).is_empty()
    });
    let pending = || Readiness::Pending("it is pruned, but a finalizer still holds it".to_owned());
    held.map(|(view, child)| (describe(view, &child), pending()))
        .collect()
}

fn unasked_for(session: &Session) -> Vec<(&View, Arc<Object>)> {
    let unasked = cached(session).filter(|(view, child)| {
        let record = session.record();
        !session.controller.never_prunes(&view.kind)
            && !record.absent_kinds.contains(&view.kind)
            && !record.children.is_asked_for(&view.kind, &child.key)
    });
    unasked.collect()
}

fn cached(session: &Session) -> impl Iterator<Item = (&View, Arc<Object>)> {
    let views = session.controller.views.iter();
    views
        .filter(|view| view.scope.has_children())
        .flat_map(|view| {
            let children = session
                .cluster
                .cache(view)
                .map(|cache| cache.owned_by(&session.owner));
            let children = children.unwrap_or_default().into_iter();
            children
                .filter(|child| child.is_marked() == (view.scope == Scope::Managed))
                .map(move |child| (view, child))
        })
}
