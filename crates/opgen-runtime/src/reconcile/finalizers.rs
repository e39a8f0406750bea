//! Puts the controller's finalizers on the object being reconciled, and takes them off.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use opgen_common::{
    json::{list, text},
    stored::{FIRST_UID, OWNER_UID},
};
use serde_json::{Value, json};

use super::{
    children::managed_kinds::{self, ManagedKind},
    events, owner,
    session::Session,
};
use crate::{
    decisions::{
        events::{Event, EventType},
        finalizers::{Held, Holder, Purpose},
    },
    model::error::Result,
    system::debug_switches::scaled,
};

/// How long an install leaves a shared finalizer to the install whose object it may be.
const HEAD_START: Duration = Duration::from_secs(30);

pub(super) fn is_restored(session: &Session) -> bool {
    let first_uid = session.owner_value["metadata"]["annotations"][FIRST_UID].as_str();
    first_uid.is_some_and(|uid| *uid != *session.owner.uid)
}

pub(super) fn holder(session: &Session) -> Holder<'_> {
    session.controller.holder(&session.operator)
}

/// The finalizers of this controller that the object had when it was read.
pub(super) fn held(session: &Session) -> Vec<Held> {
    let metadata = &session.owner_value["metadata"];
    let finalizers = Vec::from_iter(list(&metadata["finalizers"]).iter().map(text));
    if finalizers.is_empty() {
        return Vec::new();
    }
    let holder = holder(session);
    let recorded = metadata["annotations"][holder.distinct_name(Purpose::Cleanup)].as_str();
    holder.held(&session.owner, &finalizers, recorded)
}

/// What is left of the head start of other installs, for a deleted object that is not this install's.
pub(super) fn head_start_left(session: &Session) -> Option<Duration> {
    let deleted_at = text(&session.owner_value["metadata"]["deletionTimestamp"]);
    let elapsed = Timestamp::now().duration_since(deleted_at.parse().ok()?);
    scaled(HEAD_START).checked_sub(elapsed.try_into().unwrap_or_default())
}

/// The kinds of which the object may have children, though the controller no longer manages them.
pub(super) fn former_kinds(session: &Session) -> Vec<ManagedKind> {
    if session.owner_value["metadata"]["finalizers"].is_null() {
        return Vec::new();
    }
    let key = holder(session).distinct_name(Purpose::Managed);
    let recorded = &session.owner_value["metadata"]["annotations"][key];
    managed_kinds::former(&session.controller, text(recorded))
}

/// Gives a living object the finalizers that the controller needs now, in exchange for its former ones.
pub(super) async fn hold(session: &Session, former_kinds: &[ManagedKind]) -> Result<()> {
    let controller = &session.controller;
    let held = held(session);
    let managed_kinds = managed_kinds::record(controller, former_kinds);
    if held.is_empty() && !controller.has_cleanup && managed_kinds.is_none() {
        return Ok(());
    }
    let holder = holder(session);
    let cleanup = controller
        .has_cleanup
        .then(|| holder.name(Purpose::Cleanup));
    let managed = managed_kinds
        .as_ref()
        .map(|_| holder.name(Purpose::Managed));
    let wanted = Vec::from_iter(cleanup.into_iter().chain(managed));
    let mut annotations = json!({
        holder.distinct_name(Purpose::Cleanup): holder.chosen.filter(|_| controller.has_cleanup),
        holder.distinct_name(Purpose::Managed): managed_kinds,
    });
    if !controller.retention.is_empty() && !is_restored(session) {
        annotations[FIRST_UID] = (*session.owner.uid).into();
    }
    let former = held.iter().map(|held| &held.name);
    let former = Vec::from_iter(former.filter(|name| !wanted.contains(name)).cloned());
    match owner::set_finalizers(session, &wanted, &former, &annotations).await {
        // Nothing that the reconcile does depends on a finalizer that is merely left over.
        Err(error) if wanted.is_empty() && error.details.code == Some(403) => {
            let note = format!("cannot release {}: {error}", former.join(" and "));
            events::publish(session, Event::new(EventType::Warning, error.reason, note)).await;
        }
        written => written?,
    }
    tell_of_unknown_children(session, &held).await;
    Ok(())
}

/// Takes the finalizers off a deleted object, which lets it go.
pub(super) async fn release(session: &Session, held: &[Held]) -> Result<()> {
    tell_of_unknown_children(session, held).await;
    let names = Vec::from_iter(held.iter().map(|held| held.name.clone()));
    owner::set_finalizers(session, &[], &names, &Value::Null).await
}

/// An owner that release 0.2.0 reconciled last has no record of its managed kinds. If the controller no
/// longer takes `Manages`, those children cannot be found, so an Event says how to find them.
async fn tell_of_unknown_children(session: &Session, held: &[Held]) {
    let had_children = held.iter().any(|held| held.purpose == Purpose::Managed);
    if had_children && !session.controller.manages(|_| true) && former_kinds(session).is_empty() {
        let note = format!(
            "an earlier release may have made children that this one does not manage; \
             find them by the label {OWNER_UID}={}",
            session.owner.uid
        );
        events::publish(
            session,
            Event::new(EventType::Warning, "ChildrenLeft", note),
        )
        .await;
    }
}
