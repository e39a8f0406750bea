//! The objects of `plan --filename`, as the API server would store them.

use std::sync::Arc;

use kube::api::{Patch, PatchParams, PostParams};
use opgen_common::json::{drop_nulls, text, with_removals};
use serde_json::{Value, json};

use crate::{
    cluster::api::{Api, code, collection},
    decisions::desired::fold_string_data,
    model::{
        error::{Error, Result},
        kind::Kind,
        object::{Key, Object, received::LAST_APPLIED},
    },
};

/// Sends `edited` as `kubectl apply` would, through an `api` that is gated. Returns the result, and whether
/// the object is new.
pub(super) async fn judged(
    api: &Api,
    kind: &Kind,
    key: &Key,
    edited: &Value,
) -> Result<(Arc<Object>, bool)> {
    let objects = collection(kind, key);
    let mut wanted = authored(edited);
    let (request, is_new) = match api.get_with_managed_fields(kind, key).await {
        Ok(live) => {
            let params = PatchParams::default().validation_strict();
            let patch = patch(&live, wanted);
            (
                objects.patch(&key.name, &params, &Patch::Merge(patch)),
                false,
            )
        }
        Err(error) if code(&error) == Some(404) => {
            wanted["metadata"]["name"] = (*key.name).into();
            let request = objects.create(&PostParams::default(), wanted.to_string().into_bytes());
            (request.map(strictly), true)
        }
        Err(error) => return Err(error.into()),
    };
    let refused = |mut error: Error| {
        error.message = without_echo(&error.message);
        if is_new
            && error
                .message
                .contains(&format!("namespaces \"{}\" not found", key.namespace))
        {
            error.message += "; create it first, as a dry run needs the real one";
        }
        error
    };
    let object = api
        .object(request)
        .await
        .map_err(|error| refused(error.into()))?;
    Ok((object, is_new))
}

/// The server quotes all of an object that it cannot decode, a Secret's values too.
fn without_echo(message: &str) -> String {
    let Some((start, quoted)) = message.split_once("patch: Invalid value: \"") else {
        return message.to_owned();
    };
    let mut characters = quoted.chars();
    while let Some(character) = characters.next().filter(|character| *character != '"') {
        if character == '\\' {
            characters.next();
        }
    }
    format!(
        "{start}{}",
        characters.as_str().trim_start_matches([':', ' '])
    )
}

fn strictly(mut request: http::Request<Vec<u8>>) -> http::Request<Vec<u8>> {
    if let Ok(uri) = format!("{}?fieldValidation=Strict", request.uri().path()).parse() {
        *request.uri_mut() = uri;
    }
    request
}

/// Without what a file from `kubectl get` has besides.
fn authored(object: &Value) -> Value {
    let mut authored = object.clone();
    let metadata = &object["metadata"];
    json_patch::merge(&mut authored, &json!({"metadata": null, "status": null}));
    authored["metadata"] =
        json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    if object["kind"] == "Secret" {
        fold_string_data(&mut authored);
    }
    drop_nulls(&mut authored);
    authored
}

/// A field goes if the last `kubectl apply` had it.
fn patch(live: &Value, wanted: Value) -> Value {
    let last = serde_json::from_str(text(&live["metadata"]["annotations"][LAST_APPLIED]));
    let last = match last {
        Ok(last @ Value::Object(_)) => authored(&last),
        _ => json!({}),
    };
    let mut patch = with_removals(&last, wanted);
    // Others have labels and annotations here too.
    for map in ["labels", "annotations"] {
        if patch["metadata"].get(map).is_some_and(Value::is_null) {
            patch["metadata"][map] = with_removals(&last["metadata"][map], json!({}));
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_keeps_its_cause_and_loses_the_object() {
        for (message, expected) in [
            (
                r#"invalid: patch: Invalid value: "{\"a\":\"b\\\\\"}": unknown field "c""#,
                r#"invalid: unknown field "c""#,
            ),
            (
                r#"invalid: patch: Invalid value: "{\"a\":\"cut"#,
                "invalid: ",
            ),
            (
                r#"spec.port: Invalid value: "x": no number"#,
                r#"spec.port: Invalid value: "x": no number"#,
            ),
        ] {
            assert_eq!(without_echo(message), expected);
        }
    }

    #[test]
    fn a_file_removes_what_kubectl_apply_would() {
        let last = json!({"metadata": {"labels": {"mine": "a"}}, "spec": {"a": 1, "b": 1}});
        let file = json!({"metadata": {"name": "a", "uid": "b"}, "spec": {"a": 2}, "status": {}});
        for (annotations, expected) in [
            (
                json!({LAST_APPLIED: last.to_string()}),
                json!({"metadata": {"labels": {"mine": null}}, "spec": {"a": 2, "b": null}}),
            ),
            (json!({}), json!({"metadata": {}, "spec": {"a": 2}})),
        ] {
            let metadata =
                json!({"labels": {"mine": "a", "theirs": "a"}, "annotations": annotations});
            let live = json!({"metadata": metadata, "spec": {"a": 1, "b": 1, "scaled": 3}, "status": {"a": 1}});
            assert_eq!(patch(&live, authored(&file)), expected);
        }
    }
}
