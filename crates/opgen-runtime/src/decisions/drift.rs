//! Tells whether a child needs applying, without comparing values.
//!
//! Values mislead: the server adds defaults and respells `0.5` as `500m`, and other controllers add
//! list entries. But the server also records who owns each field, and whoever changes or removes a
//! field takes it from us. So a child is in order when its annotation holds the hash of what we
//! want, and we still own every field of that.

use std::sync::Arc;

use serde_json::Value;

use super::managed_fields::first_lost;
use crate::object::{APPLIED_HASH, Object};

/// How a child differs from what is wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Difference {
    None,
    /// Something else was last applied.
    Outdated,
    /// Somebody has changed what was applied.
    Drifted,
}

/// Finds drift in one owner's children.
#[derive(Default)]
pub(crate) struct DriftDetector {
    /// Children whose field ownership, straight after an apply, does not show all that was applied
    /// (the server dropped a field), with that ownership. Applying again would change nothing.
    partly_owned: Vec<(Arc<str>, Option<Box<str>>)>,
}

impl DriftDetector {
    pub fn difference(&self, body: &Value, live: &Object) -> Difference {
        let mut known = self.partly_owned.iter();
        let is_as_applied = known.any(|it| it.0 == live.uid && it.1 == live.owned_fields);
        match live.applied_hash.as_deref() {
            Some(hash) if body["metadata"]["annotations"][APPLIED_HASH] != hash => {
                Difference::Outdated
            }
            Some(_) if is_as_applied || owns_all(body, live) => Difference::None,
            _ => Difference::Drifted,
        }
    }

    /// Notes what the server made of `body`.
    pub fn applied(&mut self, body: &Value, result: &Object) {
        self.partly_owned.retain(|(uid, _)| *uid != result.uid);
        if !owns_all(body, result) {
            let ownership = (result.uid.clone(), result.owned_fields.clone());
            self.partly_owned.push(ownership);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.partly_owned.is_empty()
    }
}

fn owns_all(body: &Value, live: &Object) -> bool {
    let fields = live.owned_fields.as_deref();
    let fields = fields.and_then(|fields| serde_json::from_str(fields).ok());
    fields.is_some_and(|fields| first_lost(body, &fields, &live.value()).is_none())
}
