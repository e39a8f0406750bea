//! Asks the API server before a reconcile creates, reverts or deletes on what a cache showed it.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{evidence::Fetched, owner, session::Session};
use crate::{
    cluster::{extent::Extent, seam::View},
    decisions::{
        pruning::Seen,
        staleness::{Edit, Verdict},
    },
    model::{
        error::{Error, Result},
        kind::Kind,
        object::{Key, Object},
    },
    system::debug_switches::scaled,
};

/// How long one confirmation serves further deletes, while nothing more is read.
const GOOD_FOR: Duration = Duration::from_secs(1);

/// Confirms that the owner exists, before a child is made. The news that a child is gone can arrive before the news that its owner
/// is being deleted, as they travel on two watches.
pub(super) async fn owner_exists(session: &Session) -> Result<()> {
    let owner = &session.owner;
    if owner.deleting && session.holds("foregroundDeletion") {
        return Err(Error::retry("no child is made during foreground deletion"));
    }
    let is_as_it_was = |found: &Object| found.uid == owner.uid && found.deleting == owner.deleting;
    let gone = || Error::stale("its owner is being deleted");
    owner::cached(session)
        .filter(|found| is_as_it_was(found))
        .ok_or_else(gone)?;
    let lost = Some(session.cluster.children_lost());
    if session.record().evidence.owner_existed_at != lost {
        live_owner(session)
            .await?
            .filter(|found| is_as_it_was(found))
            .ok_or_else(gone)?;
        session.record().evidence.owner_existed_at = lost;
    }
    Ok(())
}

/// Confirms the owner's spec before somebody's change to a child is undone, as a newer spec may ask for
/// that very change.
pub(super) async fn spec_is_current(session: &Session) -> Result<()> {
    match edit_of_owner(session).await? {
        Edit::Spec => Err(Error::stale("its owner has changed")),
        Edit::None | Edit::Other | Edit::Input => Ok(()),
    }
}

/// Confirms the owner's spec before an edit of another object. There may be many edits in a row, so one
/// confirmation serves for a while.
pub(super) async fn spec_is_recent(session: &Session) -> Result<()> {
    let confirmed_at = session.record().evidence.spec_confirmed_at;
    let asked_at = Instant::now();
    if !is_recent(confirmed_at) {
        spec_is_current(session).await?;
        session.record().evidence.spec_confirmed_at = Some(asked_at);
    }
    Ok(())
}

fn is_recent(confirmed_at: Option<Instant>) -> bool {
    confirmed_at.is_some_and(|time| time.elapsed() < scaled(GOOD_FOR))
}

/// Confirms all that the reconcile has read, before an object is deleted. It fails with `Waiting` or `Stale` if the decision has to be made again,
/// and with the error of any input that could not be read.
pub(super) async fn all_is_current(session: &Session, what: &str) -> Result<()> {
    if let Some(unknown) = session.record().failures.of_reads() {
        return Err(unknown);
    }
    let confirmed_at = session.record().evidence.confirmed_at;
    if is_recent(confirmed_at) {
        return Ok(());
    }
    let has_same_inputs = inputs_are_current(session).await?;
    // The owner comes last, so that what matters most is the most recent.
    let asked_at = Instant::now();
    let edit = match edit_of_owner(session).await? {
        Edit::None | Edit::Other if !has_same_inputs => Edit::Input,
        edit => edit,
    };
    let mut record = session.record();
    let verdict = Verdict::of(edit, record.memory.outdated_runs.saturating_add(1));
    record.evidence.was_overtaken |= verdict != Verdict::Proceed;
    record.evidence.has_outdated_input |= matches!(edit, Edit::Input | Edit::Spec);
    match verdict {
        Verdict::Proceed => {
            record.evidence.confirmed_at = Some(asked_at);
            record.evidence.is_overruled = edit != Edit::None;
            Ok(())
        }
        Verdict::StartAgain => Err(Error::stale("what it read has changed")),
        Verdict::Wait => Err(Error::waiting_for(format!(
            "edits to settle before {what} is deleted"
        ))),
    }
}

async fn live_owner(session: &Session) -> Result<Option<Arc<Object>>> {
    let view = session.controller.reconciled();
    let key = &session.owner.key;
    let live = session.cluster.refresh(&view, key).await;
    live.map_err(|error| Error::from(error).while_doing(format!("cannot read {key} again")))
}

async fn edit_of_owner(session: &Session) -> Result<Edit> {
    let live = live_owner(session).await?;
    let live = live.filter(|live| live.uid == session.owner.uid);
    let live = live.ok_or_else(|| Error::stale("its owner has gone"))?;
    Ok(match Edit::between(&session.baseline(), &live.value()) {
        // A label or an annotation can pause it, or give it to somebody else.
        Edit::Other if !live.deleting && !session.controller.works_on(&live) => Edit::Spec,
        edit => edit,
    })
}

/// Asks the server for all that the reconcile has read. It goes on after finding a difference, so that the
/// next reconcile waits for every cache that is behind.
async fn inputs_are_current(session: &Session) -> Result<bool> {
    let (watched, children) = {
        let record = session.record();
        let is_fresh = |child| {
            record
                .evidence
                .fresh
                .iter()
                .any(|fresh| Arc::ptr_eq(fresh, child))
        };
        let children = record.children.all().filter_map(|(kind, key, seen)| {
            let read = match seen {
                Seen::Present(child) if !is_fresh(child) => Some(child.resource_version.clone()),
                Seen::NotFound => None,
                _ => return None,
            };
            Some((view_with(session, kind, key)?, key.clone(), read))
        });
        (record.evidence.watched.clone(), Vec::from_iter(children))
    };
    let mut is_current = true;
    let ignored = uids_to_ignore(session);
    for (view, target, read) in &watched {
        is_current &= session
            .cluster
            .is_still(view, target, read, &ignored)
            .await?;
    }
    let version = |found: &Option<Arc<Object>>| {
        let found = found
            .as_ref()
            .filter(|object| !ignored.iter().any(|uid| **uid == *object.uid));
        found.map(|object| object.resource_version.clone())
    };
    let fetched = session.record().evidence.fetched.clone();
    for Fetched { kind, key, found } in &fetched {
        is_current &= version(&session.cluster.get(kind, key).await?) == version(found);
    }
    for (view, key, read) in children {
        let live = session.cluster.refresh(view, &key).await?;
        let live = live.filter(|live| live.labelled && live.is_owned_by(&session.owner));
        is_current &= live.map(|live| live.resource_version.clone()) == read;
    }
    Ok(is_current)
}

/// The uids of the objects whose changes do not outdate this reconcile: those that it has written or
/// removed itself, and the owner, whose changes are judged apart.
fn uids_to_ignore(session: &Session) -> Vec<String> {
    let evidence = &session.record().evidence;
    let written = evidence.fresh.iter().chain([&session.owner]);
    written
        .map(|object| object.uid.to_string())
        .chain(evidence.removed.clone())
        .collect()
}

/// The view that holds `child`. A kind can have two, as `Owns` and `Manages` of it may have different limits.
fn view_with<'a>(session: &'a Session, kind: &Kind, child: &Key) -> Option<&'a View> {
    let views = session.controller.views.iter();
    let mut views = views.filter(|view| view.kind == *kind && view.scope.has_children());
    let child = Extent::Object(child.clone());
    views.find(|view| {
        session
            .cluster
            .cache(view)
            .is_ok_and(|cache| !cache.lists_for(&child).is_empty())
    })
}
