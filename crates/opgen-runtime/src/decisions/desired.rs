//! What is applied for a child that the author asks for.
//!
//! The hash of it is stored on the child. Any change to what goes into that hash makes an upgraded
//! operator write to every child.

use base64::{Engine, prelude::BASE64_STANDARD};
use opgen_common::{
    json::drop_nulls,
    stored::{APPLIED_HASH, CREATED_ONCE, MANAGED_BY, OWNER, OWNER_UID},
};
use serde_json::{Value, json};

use crate::model::{
    error::{Error, Result},
    kind::Kind,
    names::hex_digest,
    object::{Key, Object, mark::Mark},
};

/// What a child gets from its owner and its operator.
pub(crate) struct Parent<'a> {
    pub operator: &'a str,
    pub kind: &'a Kind,
    pub object: &'a Object,
    pub labels: &'a Value,
    /// The names of those labels that children inherit.
    pub inherited: &'a [String],
    /// Whether the child gets a mark in place of an owner reference.
    pub marks: bool,
}

/// `desired` without what the server sets, and with the owner reference, the label and the hash.
pub(crate) fn child_body(parent: &Parent, kind: &Kind, key: &Key, desired: Value) -> Result<Value> {
    let Value::Object(mut body) = desired else {
        return Err(Error::terminal("a child must serialize as an object"));
    };
    let mut given = body.remove("metadata").unwrap_or_default();
    let mut take = |field: &str| given.get_mut(field).map(Value::take).unwrap_or_default();
    let mut metadata = json!({
        "name": *key.name,
        "namespace": kind.namespaced.then_some(&*key.namespace),
        "labels": take("labels"),
        "annotations": take("annotations"),
        "finalizers": take("finalizers"),
        "ownerReferences": [{
            "apiVersion": parent.kind.resource.api_version,
            "kind": parent.kind.name(),
            "name": *parent.object.key.name,
            "uid": *parent.object.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        }],
    });
    if parent.marks {
        metadata["ownerReferences"] = Value::Null;
        metadata["labels"][OWNER_UID] = (*parent.object.uid).into();
        metadata["annotations"][OWNER] = Mark::text(parent.kind, parent.object, key).into();
    }
    for label in parent.inherited {
        metadata["labels"][label] = parent.labels[label].clone();
    }
    metadata["labels"][MANAGED_BY] = parent.operator.into();
    metadata["annotations"][APPLIED_HASH] = Value::Null;
    let created_once = metadata["annotations"][CREATED_ONCE].take();

    body.remove("status");
    body.insert("metadata".to_owned(), metadata);
    let mut body = Value::Object(body);
    if kind.is("", "Secret") {
        fold_string_data(&mut body);
    }
    drop_nulls(&mut body);
    // It is not in the hash, which must stay as earlier releases stored it.
    let mark = created_once
        .as_str()
        .or(kind.is("", "Secret").then_some("false"));
    body["metadata"]["annotations"][APPLIED_HASH] = hash_of(&mut body).into();
    if let Some(mark) = mark {
        body["metadata"]["annotations"][CREATED_ONCE] = mark.into();
    }
    Ok(body)
}

/// Of a body that does not have its hash yet. This sorts its fields.
pub(super) fn hash_of(body: &mut Value) -> String {
    body.sort_all_objects();
    hex_digest(body.to_string().as_bytes(), 12)
}

/// The server moves `stringData` into `data`, where we would own nothing and see no drift.
pub(crate) fn fold_string_data(secret: &mut Value) {
    let has_room = secret["data"].is_object() || secret["data"].is_null();
    if has_room && let Value::Object(entries) = secret["stringData"].take() {
        for (key, text) in entries {
            secret["data"][key] = text
                .as_str()
                .map(|text| BASE64_STANDARD.encode(text))
                .into();
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Namespace, Secret},
    };

    use super::*;
    use crate::{model::kind::KubeObject, tests::named};

    fn body<K: KubeObject>(inherited: &[String], desired: Value) -> Value {
        let parent = Parent {
            operator: "shop",
            kind: &Kind::of::<Deployment>(),
            object: &named("web", json!({})),
            labels: &json!({"shard": "a", "tier": "web"}),
            inherited,
            marks: false,
        };
        child_body(
            &parent,
            &Kind::of::<K>(),
            &Key::new("home", "settings"),
            desired,
        )
        .unwrap()
    }

    fn settings() -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"é": "<\n>", "a": "1"}})
    }

    /// The hash is stored in users' clusters, and may never change.
    #[test]
    fn a_child_gets_its_owner_the_label_and_the_released_hash() {
        let mut expected = settings();
        expected["metadata"] = json!({
            "name": "settings",
            "namespace": "home",
            "labels": {"app.kubernetes.io/managed-by": "shop"},
            "annotations": {"opgen/applied-hash": "cc0dd2902b7e708d0b6683db"},
            "ownerReferences": [{
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": "web",
                "uid": "web-uid",
                "controller": true,
                "blockOwnerDeletion": true,
            }],
        });
        assert_eq!(body::<ConfigMap>(&[], settings()), expected);
    }

    #[test]
    fn only_what_the_author_can_set_changes_the_body() {
        let plain = body::<ConfigMap>(&[], settings());
        for (field, value, matters) in [
            ("status", json!({"phase": "Up"}), false),
            ("immutable", json!(null), false),
            (
                "metadata",
                json!({"uid": "1", "resourceVersion": "2", "generation": 3}),
                false,
            ),
            (
                "metadata",
                json!({"ownerReferences": [{"name": "other"}]}),
                false,
            ),
            ("metadata", json!({"labels": {MANAGED_BY: "Helm"}}), false),
            (
                "metadata",
                json!({"annotations": {APPLIED_HASH: "copied"}}),
                false,
            ),
            ("metadata", json!({"labels": {"a": "b"}}), true),
            ("metadata", json!({"annotations": {"a": "b"}}), true),
            ("metadata", json!({"finalizers": ["a/b"]}), true),
            ("immutable", json!(false), true),
        ] {
            let mut desired = settings();
            desired[field] = value.clone();
            let body = body::<ConfigMap>(&[], desired);
            let hash = |body: &Value| body["metadata"]["annotations"][APPLIED_HASH].clone();
            assert_eq!(
                (body != plain, hash(&body) != hash(&plain)),
                (matters, matters),
                "{value}"
            );
        }
    }

    #[test]
    fn a_child_inherits_the_labels_that_the_selector_tests() {
        let tested = ["shard", "zone"].map(str::to_owned);
        let desired = json!({"metadata": {"labels": {"shard": "b", "zone": "c"}}});
        let labels = body::<ConfigMap>(&tested, desired)["metadata"]["labels"].take();
        assert_eq!(labels, json!({"shard": "a", MANAGED_BY: "shop"}));
    }

    #[test]
    fn string_data_is_applied_as_data_and_wins_over_it() {
        let desired = json!({"data": {"a": "b2xk", "b": "b2xk"}, "stringData": {"a": "new"}});
        let encoded = json!({"data": {"a": "bmV3", "b": "b2xk"}});
        assert_eq!(body::<Secret>(&[], desired), body::<Secret>(&[], encoded));
    }

    #[test]
    fn a_cluster_scoped_child_has_no_namespace() {
        assert_eq!(
            body::<Namespace>(&[], json!({}))["metadata"].get("namespace"),
            None
        );
    }
}
