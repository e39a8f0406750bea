//! Answers the `request` of a ConversionReview.

use std::collections::HashSet;

use kube::core::{
    Status,
    conversion::{ConversionRequest, ConversionResponse},
};
use serde_json::Value;

use super::registration::{Action, Convert, Webhook};
use crate::{
    error::{Error, Result},
    panics::caught_now,
};

pub(super) fn convert(webhooks: &[Webhook], request: ConversionRequest) -> ConversionResponse {
    let wanted = &request.desired_api_version;
    let converted = request.objects.iter().map(|object| {
        let converted = caught_now(|| convert_one(webhooks, object, wanted));
        let converted = converted.unwrap_or_else(|panic| Err(Error::terminal(panic)));
        converted.map_err(|error| {
            let name = &object["metadata"]["name"];
            error.while_doing(format!("cannot convert {name} to {wanted}"))
        })
    });
    let converted: Result<Vec<_>> = converted.collect();
    let response = ConversionResponse::for_request(request);
    match converted {
        Ok(objects) => response.success(objects),
        Err(error) => {
            tracing::error!("{error}");
            response.failure(Status::failure(&error.message, ""))
        }
    }
}

fn convert_one(webhooks: &[Webhook], object: &Value, wanted: &str) -> Result<Value> {
    let kind = object["kind"].as_str().unwrap_or_default();
    let current = object["apiVersion"].as_str().unwrap_or_default();
    let mut converted = object.clone();
    if let Some((to_hub, _)) = steps(webhooks, kind, current)? {
        converted = to_hub(&converted)?;
    }
    if let Some((_, from_hub)) = steps(webhooks, kind, wanted)? {
        converted = from_hub(&converted)?;
    }
    let mut given = HashSet::new();
    null_fields(object, &mut given);
    drop_other_nulls(&mut converted, &given);
    converted["apiVersion"] = wanted.into();
    Ok(converted)
}

/// The ways to and from the hub; `None` for the hub itself.
fn steps(webhooks: &[Webhook], kind: &str, version: &str) -> Result<Option<(Convert, Convert)>> {
    for webhook in webhooks.iter().filter(|it| it.kind.name() == kind) {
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
            fields.retain(|name, it| !it.is_null() || given.contains(name.as_str()));
            fields
                .values_mut()
                .for_each(|it| drop_other_nulls(it, given));
        }
        Value::Array(items) => items.iter_mut().for_each(|it| drop_other_nulls(it, given)),
        _ => {}
    }
}
