//! Writes to the object being reconciled. They land although others keep editing it.

use std::{borrow::Cow, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use opgen_common::json::{list, text};
use serde_json::{Map, Value, json};

use super::session::Session;
use crate::{
    cluster::api::{code, is_outdated},
    decisions::status::{Authored, Report, is_changed_copy, missing_subresource},
    model::{
        error::{Class, Error, GONE, Result},
        object::Object,
        partial_status::PartialStatus,
    },
};

const ATTEMPTS: usize = 10;
/// After this many conflicts with edits that left the status alone, a write names only the uid
/// and that status.
const CONFLICTS_WITH_OTHER_FIELDS: usize = 3;

/// What the cache now has under the owner's name.
pub(super) fn cached(session: &Session) -> Option<Arc<Object>> {
    let cache = session.cluster.cache(&session.controller.reconciled());
    cache.ok()?.get(&session.owner.key)
}

/// Whether the cache has lost it, or has another object under its name.
pub(super) fn has_gone(session: &Session) -> bool {
    cached(session).is_none_or(|cached| cached.uid != session.owner.uid)
}

/// Stores the status of the generation that was reconciled, and returns whether it changed.
pub(super) async fn write_status(
    session: &Session,
    authored: Authored,
    report: Report<'_>,
) -> Result<bool> {
    let written = try_status(session, authored, report).await;
    written.map_err(|error| error.while_doing("cannot write the status"))
}

/// Merges `fields` into the status, and leaves `Ready` and `observedGeneration` as they are.
pub(crate) async fn write_part(session: &Session, mut fields: Value) -> Result<bool> {
    session.redact_status(&mut fields);
    write_status(session, Authored::Partial(fields), Report::default()).await
}

/// Stores the fields of `status` that the author means to set.
pub(crate) async fn write_progress(session: &Session, status: PartialStatus) -> Result<bool> {
    let fields = named_fields(session, &status, &latest(session).1["status"]);
    write_part(session, fields).await
}

/// What to merge into `stored` of a partial status.
pub(super) fn named_fields(session: &Session, status: &PartialStatus, stored: &Value) -> Value {
    if is_changed_copy(status.all_fields(), &session.owner_value["status"]) {
        return status.all_fields().clone();
    }
    status.fields_over(stored)
}

async fn try_status(session: &Session, authored: Authored, report: Report<'_>) -> Result<bool> {
    let cluster = &session.cluster;
    let shape = &session.controller.status;
    let view = session.controller.reconciled();
    let read = &session.owner_value;
    let baseline = session.baseline();
    let authored = authored.without_outdated_copies(&read["status"], &baseline["status"]);
    let mut amended = None;
    let mut idle_conflicts = 0;
    for _ in 0..ATTEMPTS {
        let (before, live) = latest(session);
        let authored = shape.rebased(authored.clone(), &baseline, &live);
        let authored = authored.ok_or_else(|| Error::stale("somebody else has written it"))?;
        let generation = &read["metadata"]["generation"];
        let wanted = || {
            shape.patch(
                &live["status"],
                generation,
                authored,
                report,
                Timestamp::now(),
            )
        };
        let Some(patch) = amended.take().or_else(wanted) else {
            return Ok(false);
        };
        let is_pinned_by_uid = idle_conflicts >= CONFLICTS_WITH_OTHER_FIELDS;
        let writing = if is_pinned_by_uid {
            let mut status = live["status"].clone();
            json_patch::merge(&mut status, &patch["status"]);
            cluster.replace_status(&view, &before, status)
        } else {
            cluster.merge(&view, &before, Some("status"), patch.clone())
        };
        let error = match writing.await {
            Ok(written) => {
                let has_changed = written.resource_version != before.resource_version;
                if report.summary.is_none() {
                    let status_of = |object: &Value| json!({"status": object["status"]});
                    session.note_write_to_owner(&status_of(&live), &status_of(&written.value()));
                }
                session.record().latest_owner = written;
                return Ok(has_changed);
            }
            Err(error) => error,
        };
        if let kube::Error::Api(refusal) = &error
            && let Some(rest) = shape.without_refused(patch, refusal)
        {
            let why = session.redact(&refusal.message);
            tracing::warn!("leaving out the part of a condition that the CRD refuses: {why}");
            amended = Some(rest);
            continue;
        }
        if !is_outdated(&error) && !is_pinned_by_uid {
            return Err(error.into());
        }
        let newer = read_again(session).await?;
        match code(&error) {
            Some(404) => {
                cluster.request_rediscovery();
                let message = missing_subresource(&view.kind);
                return Err(Error::new(Class::Blocked, "Invalid", message));
            }
            Some(409 | 422) if newer.value()["status"] != live["status"] => idle_conflicts = 0,
            Some(409) => idle_conflicts += 1,
            _ => return Err(error.into()),
        }
    }
    Err(Error::stale("it keeps changing"))
}

/// Adds some finalizers and removes others, and merges `annotations` in the same write.
pub(super) async fn set_finalizers(
    session: &Session,
    added: &[String],
    removed: &[String],
    annotations: &Value,
) -> Result<()> {
    let written = try_metadata(session, added, removed, annotations).await;
    written.map_err(|error| error.while_doing("cannot set finalizers"))
}

/// Merges `annotations` into the owner's. A null removes one. Nothing is sent if the object has them all.
pub(super) async fn annotate(session: &Session, annotations: &Value) -> Result<()> {
    let written = try_metadata(session, &[], &[], annotations).await;
    written.map_err(|error| error.while_doing("cannot annotate the object"))
}

async fn try_metadata(
    session: &Session,
    added: &[String],
    removed: &[String],
    annotations: &Value,
) -> Result<()> {
    let view = session.controller.reconciled();
    for _ in 0..ATTEMPTS {
        let (before, live) = latest(session);
        let Some(patch) = metadata_patch(&live["metadata"], added, removed, annotations) else {
            return Ok(());
        };
        if !added.is_empty() && before.deleting {
            return Err(Error::stale("it is being deleted"));
        }
        match session.cluster.set_finalizers(&view, &before, patch).await {
            Ok(written) => {
                session.note_write_to_owner(&live, &written.value());
                session.record().latest_owner = written;
                return Ok(());
            }
            Err(error) if is_outdated(&error) => drop(read_again(session).await?),
            Err(error) => return Err(error.into()),
        }
    }
    Err(Error::stale("it keeps changing"))
}

/// Returns `None` if `metadata` needs no change.
fn metadata_patch(
    metadata: &Value,
    added: &[String],
    removed: &[String],
    annotations: &Value,
) -> Option<Value> {
    let stored = Vec::from_iter(list(&metadata["finalizers"]).iter().map(text));
    let mut finalizers = stored.clone();
    finalizers.retain(|name| !removed.iter().any(|removed| removed == name));
    finalizers.extend(
        added
            .iter()
            .map(String::as_str)
            .filter(|name| !stored.contains(name)),
    );
    let mut patch = Map::new();
    if finalizers != stored {
        patch.insert("finalizers".to_owned(), json!(finalizers));
    }
    let mut annotations = annotations.as_object().cloned().unwrap_or_default();
    annotations.retain(|key, value| metadata["annotations"][key] != *value);
    if !annotations.is_empty() {
        patch.insert("annotations".to_owned(), annotations.into());
    }
    (!patch.is_empty()).then(|| json!({"metadata": patch}))
}

/// The owner after this reconcile's own writes, and its JSON.
pub(super) fn latest(session: &Session) -> (Arc<Object>, Cow<'_, Value>) {
    let latest = session.record().latest_owner.clone();
    let value = if Arc::ptr_eq(&latest, &session.owner) {
        Cow::Borrowed(&session.owner_value)
    } else {
        Cow::Owned(latest.value())
    };
    (latest, value)
}

/// Reads the owner from the API server. It fails if that has gone, or no longer matches `--watch-selector`.
pub(super) async fn read_again(session: &Session) -> Result<Arc<Object>> {
    let gone = || Error::new(Class::Stale, GONE, "it has gone");
    if has_gone(session) {
        return Err(gone());
    }
    let view = session.controller.reconciled();
    let owner = &session.owner;
    let live = session.cluster.refresh(&view, &owner.key).await?;
    let live = live.filter(|live| live.uid == owner.uid).ok_or_else(gone)?;
    session.record().latest_owner = live.clone();
    Ok(live)
}
