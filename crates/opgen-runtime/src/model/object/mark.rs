//! How a child without an owner reference names its owner. This is stored in users' clusters.

use serde::{Deserialize, Serialize};

use super::{Key, Object, Owner};
use crate::model::kind::Kind;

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
