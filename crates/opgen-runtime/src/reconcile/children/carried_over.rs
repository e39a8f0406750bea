//! Carries the fields that are handed over, such as an autoscaler's `replicas`, from a child to its
//! replacement.
//!
//! Between the delete and the create no child has them, and the operator may restart. So a condition of
//! the owner holds them for that time. Its type and the end of its message are stored in users' clusters,
//! and may never change.

use opgen_common::json::{list, text};
use serde_json::json;

use super::lookup::Children;
use crate::{
    decisions::{hand_over::HandedOver, pruning::Seen, status::condition_of},
    model::{error::Result, kind::Kind, names::hex_digest, object::Key, outcome::condition},
    reconcile::{owner, session::Session},
};

const TYPE_PREFIX: &str = "Replacing-";
/// In the message, the fields follow this as JSON.
const BEFORE_FIELDS: &str = " is being replaced, and keeps ";

/// Stores the handed-over `values` of a child, before that is deleted.
pub(super) async fn store(children: &Children, key: &Key, values: &HandedOver) -> Result<()> {
    let session = children.session();
    let kind = children.kind();
    let fields = values.put_into(json!({})).to_string();
    let is_secret = kind.is("", "Secret") || session.redact(&fields) != fields;
    if !values.is_empty() && !is_secret && session.controller.status.has_conditions() {
        let message = format!("{} {}{BEFORE_FIELDS}{fields}", kind.name(), key.name);
        let record = condition(&type_for(kind, key), true, "Replacing", message);
        owner::write_part(session, json!({"conditions": [record]})).await?;
    }
    session
        .record()
        .memory
        .remember_handed_over(kind, key, values.clone());
    Ok(())
}

/// What the child's predecessor had in the fields of `initial`. There is nothing if it replaces no child.
pub(super) fn recall(children: &Children, key: &Key, initial: &HandedOver) -> Option<HandedOver> {
    let session = children.session();
    let kind = children.kind();
    let remembered = session.record().memory.handed_over(kind, key);
    if let Some(values) = remembered {
        return Some(initial.as_in(&values.put_into(json!({}))));
    }
    if initial.is_empty() {
        return None;
    }
    let record = condition_of(&session.owner_value["status"], &json!(type_for(kind, key)));
    let (_, fields) = text(&record["message"]).split_once(BEFORE_FIELDS)?;
    Some(initial.as_in(&serde_json::from_str(fields).ok()?))
}

/// The types of the conditions to take off the owner: the new child exists, or a reconcile that
/// `has_run_to_its_end` did not ask for it.
pub(crate) fn finished_replacements(session: &Session, has_run_to_its_end: bool) -> Vec<String> {
    let is_finished = |type_: &&str| {
        let record = session.record();
        let mut children = record.children.all();
        match children.find(|(kind, key, _)| type_for(kind, key) == *type_) {
            Some((_, _, Seen::Present(child))) => !child.deleting,
            Some((_, _, Seen::Deleted(_))) => false,
            Some((_, _, Seen::NotFound)) | None => has_run_to_its_end,
        }
    };
    let conditions = list(&session.owner_value["status"]["conditions"]).iter();
    conditions
        .filter(|condition| text(&condition["message"]).contains(BEFORE_FIELDS))
        .map(|condition| text(&condition["type"]))
        .filter(|type_| type_.starts_with(TYPE_PREFIX))
        .filter(is_finished)
        .map(str::to_owned)
        .collect()
}

fn type_for(kind: &Kind, child: &Key) -> String {
    let identity = format!("{} {child}", kind.qualified_plural());
    format!("{TYPE_PREFIX}{}", hex_digest(identity.as_bytes(), 4))
}
