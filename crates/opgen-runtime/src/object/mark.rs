//! What the runtime notes on a child, and how one without an owner reference names its owner. All of it is
//! stored in users' clusters.

use serde::{Deserialize, Serialize};

use super::{Key, Object, Owner};
use crate::kind::Kind;

/// The annotation that holds a [`Mark`].
pub(crate) const OWNER: &str = "opgen/owner";
/// The label that finds an owner's marked children.
pub(crate) const OWNER_UID: &str = "opgen/owner-uid";
/// The annotation of a marked child that has outlived its owner on purpose. It holds that owner's uid.
pub(crate) const RETAINED: &str = "opgen/retained";
/// `true` on a child of `create_once`. An applied Secret has `false`, as releases before 0.3.0 marked
/// neither, and one of theirs may hold a generated password.
pub(crate) const CREATED_ONCE: &str = "opgen/created-once";
/// The annotation of a Job of `run_once`. It holds the type of the condition, which all inputs share.
pub(crate) const RUN_ONCE: &str = "opgen/run-once";
/// The label of a child that is kept though the reconciler no longer asks for it.
pub const UNUSED: &str = "opgen/unused";

#[derive(Deserialize, Serialize)]
pub(crate) struct Mark {
    group: String,
    kind: String,
    namespace: String,
    name: String,
    uid: String,
    /// So that a copy of the child under another name is nobody's, and is never pruned.
    child: String,
}

impl Mark {
    pub fn text(kind: &Kind, owner: &Object, child: &Key) -> String {
        let mark = Self {
            group: kind.group().to_owned(),
            kind: kind.name().to_owned(),
            namespace: owner.key.namespace.to_string(),
            name: owner.key.name.to_string(),
            uid: owner.uid.to_string(),
            child: child.to_string(),
        };
        serde_json::to_string(&mark).unwrap_or_default()
    }

    pub(super) fn owner(text: &str, child: &Key) -> Option<Owner> {
        let mark: Self = serde_json::from_str(text).ok()?;
        (mark.child == child.to_string()).then(|| Owner {
            group: mark.group.into(),
            kind: mark.kind.into(),
            name: mark.name.into(),
            uid: mark.uid.into(),
            marked_namespace: Some(mark.namespace.into()),
        })
    }
}
