//! Whose an existing object is, and what makes it an owner's child.

use serde_json::{Value, json};

use crate::{
    error::{Class, Error, Result},
    json::items,
    kind::Kind,
    object::{MANAGED_BY, Object},
};

/// An object that the owner may write to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ownership {
    Child,
    /// The owner controls it, but it lacks the operator's label, and so is not cached.
    Unlabelled,
    /// This operator applied it, and `kubectl delete --cascade=orphan` or an edit has left it
    /// without a controller.
    Orphan,
}

impl Ownership {
    /// Fails, and says whose it is, if `live` must be left alone.
    pub fn of(kind: &Kind, live: &Object, owner_kind: &Kind, owner: &Object) -> Result<Self> {
        let conflict = |whose: &str| {
            let message = format!("an object of that name exists and {whose}; it is left alone");
            Error::new(Class::Blocked, "NameConflict", message)
        };
        match &live.owner {
            Some(its) if its.uid == owner.uid && live.labelled => Ok(Self::Child),
            Some(its) if its.uid == owner.uid => Ok(Self::Unlabelled),
            Some(its) if owner_kind.is(&its.group, &its.kind) && *its.name == *owner.key.name => {
                let message = format!(
                    "waiting for {} {} of a deleted {} of the same name to be removed",
                    kind.name(),
                    live.key.name,
                    its.kind
                );
                Err(Error::new(Class::Waiting, "Waiting", message))
            }
            Some(its) => Err(conflict(&format!("belongs to {} {}", its.kind, its.name))),
            None if live.labelled && live.applied_hash.is_some() => Ok(Self::Orphan),
            None => Err(conflict("was not made by this operator")),
        }
    }

    /// The merge patch that gives `live` what it lacks of the label and owner reference of `body`.
    pub fn adoption_patch(self, live: &Object, body: &Value) -> Option<Value> {
        let wanted = &body["metadata"];
        let metadata = match self {
            Self::Child => return None,
            Self::Unlabelled => json!({"labels": {MANAGED_BY: wanted["labels"][MANAGED_BY]}}),
            Self::Orphan => {
                let live = live.value();
                let owners = [&live["metadata"], wanted].map(|it| items(&it["ownerReferences"]));
                json!({"ownerReferences": owners.concat()})
            }
        };
        Some(json!({"metadata": metadata}))
    }
}
