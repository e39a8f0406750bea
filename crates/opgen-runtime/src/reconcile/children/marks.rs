//! What the runtime notes on a child for later reconciles and for people: how it was made, and that it
//! is kept though unused.

use std::sync::Arc;

use opgen_common::stored::{CREATED_ONCE, UNUSED};
use serde_json::{Value, json};

use super::{
    apply::{Mode, apply},
    lookup::Children,
};
use crate::{
    cluster::{api::stale_if_outdated, seam::View},
    model::{error::Result, object::Object},
    reconcile::session::Session,
};

/// Applies a child or creates it once. A child that `create_once` has ever been given keeps that mark, as a
/// later apply may well carry its generated data along.
pub(crate) async fn apply_and_mark(
    children: &Children,
    mut desired: Value,
    mode: Mode,
) -> Result<Arc<Object>> {
    let existing = children.current(&children.key_of(&desired)?)?;
    let is_once =
        matches!(mode, Mode::CreateOnce) || existing.is_some_and(|child| child.is_created_once);
    let mark = json!({"metadata": {"annotations": {CREATED_ONCE: is_once.then_some("true")}}});
    // The author may have copied the annotations of another child.
    if is_once || !desired["metadata"]["annotations"][CREATED_ONCE].is_null() {
        json_patch::merge(&mut desired, &mark);
    }
    let child = apply(children, desired, mode).await?;
    if child.deleting || child.is_created_once || !is_once {
        return Ok(child);
    }
    // The child exists without the mark: an earlier release made it, or it has been applied before.
    let session = children.session();
    let marked = session.cluster.annotate(&children.view, &child, mark).await;
    let marked = marked.map_err(|error| {
        let action = format!(
            "cannot annotate {} {}",
            children.kind().name(),
            child.key.name
        );
        stale_if_outdated(error).while_doing(action)
    })?;
    session.note_written_child(children.kind(), marked.clone());
    Ok(marked)
}

/// Sets or removes the label that `opgen doctor` and people find unused children by.
pub(super) async fn label_as_unused(
    session: &Session,
    view: &View,
    child: &Object,
    is_unused: bool,
) -> Result<Arc<Object>> {
    let patch = json!({"metadata": {"labels": {UNUSED: is_unused.then_some("true")}}});
    let labelled = session.cluster.merge(view, child, None, patch).await;
    labelled.map_err(|error| {
        let action = format!("cannot label {} {}", view.kind.name(), child.key.name);
        stale_if_outdated(error).while_doing(action)
    })
}
