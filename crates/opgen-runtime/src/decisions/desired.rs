//! What is applied for a child that the author asks for.
//!
//! The hash of it is stored on the child. Any change to what goes into that hash makes an upgraded
//! operator write to every child.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    json::drop_nulls,
    kind::Kind,
    names::hex_digest,
    object::{APPLIED_HASH, Key, MANAGED_BY, Object},
};

/// What a child gets from its owner and its operator.
pub(crate) struct Parent<'a> {
    pub operator: &'a str,
    pub kind: &'a Kind,
    pub object: &'a Object,
    pub labels: &'a Value,
    /// The names of those labels that children inherit.
    pub inherited: &'a [String],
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
    for label in parent.inherited {
        metadata["labels"][label] = parent.labels[label].clone();
    }
    metadata["labels"][MANAGED_BY] = parent.operator.into();
    metadata["annotations"][APPLIED_HASH] = Value::Null;

    body.remove("status");
    body.insert("metadata".to_owned(), metadata);
    let mut body = Value::Object(body);
    if kind.is("", "Secret") {
        fold_string_data(&mut body);
    }
    drop_nulls(&mut body);
    body.sort_all_objects();
    let hash = hex_digest(body.to_string().as_bytes(), 12);
    body["metadata"]["annotations"][APPLIED_HASH] = hash.into();
    Ok(body)
}

/// The server moves `stringData` into `data`, where we would own nothing and see no drift.
fn fold_string_data(secret: &mut Value) {
    if let Value::Object(entries) = secret["stringData"].take() {
        for (key, text) in entries {
            secret["data"][key] = text.as_str().map(|it| BASE64_STANDARD.encode(it)).into();
        }
    }
}
