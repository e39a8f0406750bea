//! Whose an existing object is, and what makes it an owner's child.

use opgen_common::{
    json::list,
    stored::{MANAGED_BY, OWNER, OWNER_UID, RETAINED},
};
use serde_json::{Value, json};

use crate::model::{
    error::{Class, Error, Result},
    kind::Kind,
    object::{Key, Object, Owner},
};

/// An object that the owner may write to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ownership {
    Child,
    /// The owner controls it, but it lacks the operator's label, and so is not cached.
    Unlabelled,
    /// This operator applied it, and `kubectl delete --cascade=orphan` or an edit has left it
    /// without a controller. Or its mark names this owner as it was before a restore gave it a new uid.
    Orphan,
}

impl Ownership {
    /// Fails, and says whose it is, if `live` must be left alone.
    ///
    /// Release 0.2.0 did not note that it had retained a child. So if a namesake's child `may_be_retained`,
    /// it is not taken for a restored one.
    pub fn of(
        kind: &Kind,
        live: &Object,
        owner_kind: &Kind,
        owner: &Object,
        may_be_retained: bool,
    ) -> Result<Self> {
        let conflict = |whose: &str| {
            let message = format!("an object of that name exists and {whose}; it is left alone");
            Error::new(Class::Blocked, "NameConflict", message)
        };
        let is_beside_owner =
            owner.key.namespace.is_empty() || owner.key.namespace == live.key.namespace;
        let is_going = |its: &Owner| match its.marked_namespace {
            Some(_) => live.deleting,
            None => is_beside_owner,
        };
        let is_namesake =
            |its: &Owner| owner_kind.is(&its.group, &its.kind) && *its.name == *owner.key.name;
        let is_restored = |its: &Owner| {
            its.marked_namespace.as_deref() == Some(&*owner.key.namespace)
                && live.labelled
                && !may_be_retained
                && live.value()["metadata"]["annotations"][RETAINED] != *its.uid
        };
        match &live.owner {
            Some(its) if its.uid == owner.uid && live.labelled => Ok(Self::Child),
            Some(its) if its.uid == owner.uid => Ok(Self::Unlabelled),
            Some(its) if is_namesake(its) && is_going(its) => {
                let what = format!(
                    "{} {} of a deleted {} of the same name to be removed",
                    kind.name(),
                    live.key.name,
                    its.kind
                );
                Err(Error::waiting_for(what))
            }
            Some(its) if is_namesake(its) && is_restored(its) => Ok(Self::Orphan),
            Some(its) => Err(conflict(&match &its.marked_namespace {
                Some(namespace) => format!(
                    "belongs to the {} {} with the uid {} (if that has gone, remove the annotation \
                     {OWNER} to hand it over)",
                    its.kind,
                    Key::new(namespace, &its.name),
                    its.uid
                ),
                None => format!("belongs to {} {}", its.kind, its.name),
            })),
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
            Self::Orphan if wanted["ownerReferences"].is_null() => json!({
                "labels": {OWNER_UID: wanted["labels"][OWNER_UID]},
                "annotations": {OWNER: wanted["annotations"][OWNER]},
            }),
            Self::Orphan => {
                let live = live.value();
                let owners =
                    [&live["metadata"], wanted].map(|metadata| list(&metadata["ownerReferences"]));
                json!({"ownerReferences": owners.concat()})
            }
        };
        Some(json!({"metadata": metadata}))
    }
}

/// The merge patch that swaps a child's owner reference for the mark of `body`, or the other way round.
pub(crate) fn retying_patch(live: &Object, owner: &Object, body: &Value) -> Value {
    let live = live.value();
    let wanted = &body["metadata"];
    let others = list(&live["metadata"]["ownerReferences"]).iter();
    let others = others.filter(|reference| reference["uid"] != *owner.uid);
    json!({"metadata": {
        "ownerReferences": Vec::from_iter(others.chain(list(&wanted["ownerReferences"]))),
        "labels": {OWNER_UID: wanted["labels"][OWNER_UID]},
        "annotations": {OWNER: wanted["annotations"][OWNER]},
    }})
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Secret};
    use opgen_common::stored::APPLIED_HASH;

    use super::*;
    use crate::tests::{controller_reference, named};

    fn ours() -> Value {
        controller_reference("apps/v1", "Deployment", "web", "web-uid")
    }

    #[test]
    fn only_what_is_the_owners_or_this_operators_orphan_may_be_written() {
        let older_version = controller_reference("apps/v1beta1", "Deployment", "web", "web-uid");
        let deleted = controller_reference("apps/v1", "Deployment", "web", "old-uid");
        let sibling = controller_reference("apps/v1", "Deployment", "api", "api-uid");
        let other_group = controller_reference("acme.io/v1", "Deployment", "web", "acme-uid");
        let unknown = Err(("NameConflict", "was not made by this operator"));
        for (owner, label, hash, expected) in [
            (vec![ours()], "shop", None, Ok(Ownership::Child)),
            (vec![older_version], "shop", None, Ok(Ownership::Child)),
            (vec![ours()], "Helm", None, Ok(Ownership::Unlabelled)),
            (vec![], "shop", Some("1"), Ok(Ownership::Orphan)),
            (vec![], "shop", None, unknown),
            (vec![], "other", Some("1"), unknown),
            (
                vec![deleted],
                "shop",
                Some("1"),
                Err(("Waiting", "of a deleted Deployment")),
            ),
            (
                vec![sibling],
                "shop",
                Some("1"),
                Err(("NameConflict", "to Deployment api")),
            ),
            (
                vec![other_group],
                "shop",
                Some("1"),
                Err(("NameConflict", "to Deployment web")),
            ),
        ] {
            let metadata = json!({
                "ownerReferences": owner,
                "labels": {MANAGED_BY: label},
                "annotations": {APPLIED_HASH: hash},
            });
            let live = named("a", metadata.clone());
            let owner = named("web", json!({}));
            let found = Ownership::of(
                &Kind::of::<Secret>(),
                &live,
                &Kind::of::<Deployment>(),
                &owner,
                false,
            );
            match (found, expected) {
                (Ok(found), Ok(expected)) => assert_eq!(found, expected, "{metadata}"),
                (Err(error), Err((reason, text))) => {
                    assert!(
                        error.reason == reason && error.message.contains(text),
                        "{error:?}"
                    );
                }
                (found, _) => panic!("{found:?} for {metadata}"),
            }
        }
    }

    #[test]
    fn adoption_adds_only_what_is_missing_and_keeps_other_owners() {
        let other = json!({"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "1"});
        let live = named("a", json!({"ownerReferences": [other]}));
        let labels = json!({MANAGED_BY: "shop", "tier": "web"});
        let body = json!({"metadata": {"labels": labels, "ownerReferences": [ours()]}});
        for (ownership, metadata) in [
            (Ownership::Child, None),
            (
                Ownership::Unlabelled,
                Some(json!({"labels": {MANAGED_BY: "shop"}})),
            ),
            (
                Ownership::Orphan,
                Some(json!({"ownerReferences": [other, ours()]})),
            ),
        ] {
            let expected = metadata.map(|metadata| json!({"metadata": metadata}));
            assert_eq!(ownership.adoption_patch(&live, &body), expected);
        }
    }
}
