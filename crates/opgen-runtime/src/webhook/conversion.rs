//! Answers the `request` of a ConversionReview.

use std::{borrow::Cow, collections::HashSet};

use kube::core::Status;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use super::{
    budget::{DecodedSize, conversion_limit, refusal},
    registration::{Action, Convert, Webhook},
};
use crate::{
    model::error::{Error, Result},
    system::panics::caught_now,
};

/// More than fit in a review, as each has its kind and metadata.
const MOST_OBJECTS: usize = 500_000;

#[derive(Deserialize)]
pub(super) struct ConversionRequest<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    #[serde(borrow)]
    objects: &'a RawValue,
}

/// Appends the response to `answer`. A list is never decoded whole.
pub(super) async fn convert(
    webhooks: &[&Webhook],
    request: &ConversionRequest<'_>,
    answer: &mut Vec<u8>,
) {
    let start = answer.len();
    let uid = json!(request.uid);
    let head = format!(r#"{{"uid":{uid},"result":{{"status":"Success"}},"convertedObjects":["#);
    answer.extend(head.bytes());
    match convert_all(webhooks, request, answer).await {
        Ok(()) => answer.extend(b"]}"),
        Err(error) => {
            tracing::error!("{error}");
            let result = Status::failure(&error.message, "");
            let response = json!({"uid": uid, "result": result, "convertedObjects": []});
            answer.truncate(start);
            answer.extend(response.to_string().bytes());
        }
    }
}

async fn convert_all(
    webhooks: &[&Webhook],
    request: &ConversionRequest<'_>,
    answer: &mut Vec<u8>,
) -> Result<()> {
    let list = request.objects.get();
    let wanted = &request.desired_api_version;
    if serde_json::from_str::<Vec<IgnoredAny>>(list)?.len() > MOST_OBJECTS {
        return Err(Error::terminal(format!(
            "cannot convert more than {MOST_OBJECTS} objects at once"
        )));
    }
    for (index, text) in serde_json::from_str::<Vec<&RawValue>>(list)?
        .into_iter()
        .enumerate()
    {
        let size = DecodedSize::of(text.get().as_bytes());
        let size = list.len() + answer.len() + 2 * size.as_value + size.as_type;
        if let Some(why) = refusal(size, conversion_limit(list.len())) {
            return Err(Error::terminal(format!(
                "cannot convert item {index} to {wanted}: {why}"
            )));
        }
        let object: Value = serde_json::from_str(text.get())?;
        let converted = caught_now(|| convert_one(webhooks, &object, wanted));
        let converted = converted.unwrap_or_else(|panic| Err(Error::terminal(panic)));
        let converted = converted.map_err(|error| {
            let name = &object["metadata"]["name"];
            error.while_doing(format!("cannot convert {name} to {wanted}"))
        })?;
        answer.extend((index > 0).then_some(b','));
        serde_json::to_writer(&mut *answer, &converted)?;
        // A long list must not hold up the probes.
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

pub(super) fn convert_one(webhooks: &[&Webhook], object: &Value, wanted: &str) -> Result<Value> {
    let kind = object["kind"].as_str().unwrap_or_default();
    let current = object["apiVersion"].as_str().unwrap_or_default();
    let mut converted = Cow::Borrowed(object);
    if let Some((to_hub, _)) = steps(webhooks, kind, current)? {
        converted = Cow::Owned(to_hub(&converted)?);
    }
    if let Some((_, from_hub)) = steps(webhooks, kind, wanted)? {
        converted = Cow::Owned(from_hub(&converted)?);
    }
    let mut converted = converted.into_owned();
    let mut given = HashSet::new();
    null_fields(object, &mut given);
    drop_other_nulls(&mut converted, &given);
    converted["apiVersion"] = wanted.into();
    Ok(converted)
}

/// The ways to and from the hub; `None` for the hub itself.
fn steps(webhooks: &[&Webhook], kind: &str, version: &str) -> Result<Option<(Convert, Convert)>> {
    for webhook in webhooks
        .iter()
        .filter(|webhook| webhook.kind.name() == kind)
    {
        if let Action::Convert {
            hub,
            to_hub,
            from_hub,
        } = &webhook.action
        {
            if hub.resource.api_version == version {
                return Ok(None);
            }
            if webhook.kind.resource.api_version == version {
                return Ok(Some((*to_hub, *from_hub)));
            }
        }
    }
    Err(Error::terminal(format!(
        "no conversion of {kind} covers {version}"
    )))
}

fn null_fields<'a>(value: &'a Value, names: &mut HashSet<&'a str>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        names.extend(field.is_null().then_some(name.as_str()));
        null_fields(field, names);
    }
    for item in value.as_array().into_iter().flatten() {
        null_fields(item, names);
    }
}

/// serde writes a null for each `None`, but one that was `given` may be data. They go by name, as
/// a conversion may have moved them.
fn drop_other_nulls(value: &mut Value, given: &HashSet<&str>) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| !field.is_null() || given.contains(name.as_str()));
            fields
                .values_mut()
                .for_each(|field| drop_other_nulls(field, given));
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| drop_other_nulls(item, given)),
        _ => {}
    }
}
