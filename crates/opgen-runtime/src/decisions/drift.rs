//! Tells whether a child needs applying, without comparing values.
//!
//! Values mislead: the server adds defaults and respells `0.5` as `500m`, and other controllers add
//! list entries. But the server also records who owns each field, and whoever changes or removes a
//! field takes it from us. So a child is in order when its annotation holds the hash of what we
//! want, and we still own every field of that.

use std::{borrow::Cow, sync::Arc};

use opgen_common::stored::APPLIED_HASH;
use serde_json::Value;

use super::{
    field_set::{all_of, reaches},
    managed_fields::{first_lost, owned_fields},
    quantity::is_larger,
};
use crate::model::{
    kind::Kind,
    object::{Object, text::Text},
};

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
    partly_owned: Vec<(Arc<str>, Option<Text>)>,
}

impl DriftDetector {
    pub fn difference(&self, body: &Value, live: &Object) -> Difference {
        let mut known = self.partly_owned.iter();
        let is_as_applied =
            known.any(|(uid, fields)| *uid == live.uid && *fields == live.owned_fields);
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

/// The `fieldsV1` of a manager that has lost no field of `body`.
pub(crate) fn all_fields_of(body: &Value) -> Text {
    all_of(&[], body).to_string().as_str().into()
}

fn owns_all(body: &Value, live: &Object) -> bool {
    let fields = owned_fields(live);
    !fields.is_null() && first_lost(body, &fields, &live.value()).is_none()
}

/// `body` without the size of a claim or a volume that somebody else has made larger. Storage cannot
/// shrink, so that is no drift, and the size is left to them until the author asks for more.
pub(crate) fn without_outgrown_size<'a>(
    kind: &Kind,
    body: &'a Value,
    live: &Object,
) -> Cow<'a, Value> {
    let path: &[&str] = match (kind.group(), kind.name()) {
        ("", "PersistentVolumeClaim") => &["spec", "resources", "requests", "storage"],
        ("", "PersistentVolume") => &["spec", "capacity", "storage"],
        _ => return Cow::Borrowed(body),
    };
    let size_in = |object: &Value| path.iter().fold(object, |value, name| &value[name]).clone();
    if reaches(&owned_fields(live), path) || !is_larger(&size_in(&live.value()), &size_in(body)) {
        return Cow::Borrowed(body);
    }
    let mut body = body.clone();
    remove_with_empty_parents(&mut body, path);
    Cow::Owned(body)
}

fn remove_with_empty_parents(object: &mut Value, path: &[&str]) {
    let (Value::Object(fields), [name, rest @ ..]) = (object, path) else {
        return;
    };
    if let Some(field) = fields.get_mut(*name) {
        remove_with_empty_parents(field, rest);
        if field.as_object().is_none_or(|inner| inner.is_empty()) {
            fields.remove(*name);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tests::named;

    fn body() -> Value {
        json!({"metadata": {"annotations": {APPLIED_HASH: "new"}}, "data": {"a": 1, "b": 2}})
    }

    fn child(name: &str, hash: Option<&str>, owned_keys: &[&str]) -> Arc<Object> {
        let data: Value = owned_keys
            .iter()
            .map(|key| (format!("f:{key}"), json!({})))
            .collect();
        let metadata = json!({"f:annotations": {"f:opgen/applied-hash": {}}});
        let fields = json!({"f:metadata": metadata, "f:data": data});
        let entry = json!({"manager": "shop", "operation": "Apply", "fieldsV1": fields});
        named(
            name,
            json!({"annotations": {APPLIED_HASH: hash}, "managedFields": [entry]}),
        )
    }

    #[test]
    fn a_child_is_in_order_with_the_hash_and_every_field() {
        let unmanaged = named("a", json!({"annotations": {APPLIED_HASH: "new"}}));
        for (live, expected) in [
            (child("a", Some("new"), &["a", "b"]), Difference::None),
            (child("a", Some("old"), &["a", "b"]), Difference::Outdated),
            (child("a", Some("old"), &["a"]), Difference::Outdated),
            (child("a", Some("new"), &["a"]), Difference::Drifted),
            (child("a", None, &["a", "b"]), Difference::Drifted),
            (unmanaged, Difference::Drifted),
        ] {
            let found = DriftDetector::default().difference(&body(), &live);
            assert_eq!(
                found,
                expected,
                "{:?}",
                live.owned_fields.as_ref().map(Text::get)
            );
        }
    }

    #[test]
    fn a_field_that_the_server_drops_is_not_applied_for_ever() {
        let mut detector = DriftDetector::default();
        detector.applied(&body(), &child("a", Some("new"), &["a"]));
        for (live, expected) in [
            (child("a", Some("new"), &["a"]), Difference::None),
            (child("a", Some("new"), &["b"]), Difference::Drifted),
            (child("a", Some("old"), &["a"]), Difference::Outdated),
            (child("other", Some("new"), &["a"]), Difference::Drifted),
        ] {
            assert_eq!(detector.difference(&body(), &live), expected);
        }
        detector.applied(&body(), &child("a", Some("new"), &["a", "b"]));
        assert!(detector.is_empty());
    }
}
