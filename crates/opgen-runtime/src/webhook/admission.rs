//! Answers the `request` of an AdmissionReview.
//!
//! kube's admission types do not serve here: they decode the objects, and a patch must be made
//! against exactly what was sent.

use k8s_openapi::ByteString;
use kube::core::{
    Status,
    response::{StatusCause, StatusDetails},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    defaulting::rebase,
    findings::Findings,
    registration::{Defaulter, Validator},
};
use crate::{error::Result, kind::Kind, panics::caught_now, redact::Redactor};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmissionRequest {
    uid: String,
    name: Option<String>,
    /// Null in a delete.
    #[serde(default)]
    object: Value,
    /// Null in a create.
    #[serde(default)]
    old_object: Value,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmissionResponse {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl AdmissionResponse {
    /// It allows the request unless there is a `refusal`.
    fn new(request: &AdmissionRequest, refusal: Option<Status>) -> Self {
        Self {
            uid: request.uid.clone(),
            allowed: refusal.is_none(),
            status: refusal,
            ..Self::default()
        }
    }
}

pub(super) fn default(
    kind: &Kind,
    defaulter: &Defaulter,
    request: &AdmissionRequest,
) -> AdmissionResponse {
    let object = &request.object;
    refusing_on_failure(kind, request, || {
        let (before, after) = defaulter(object)?;
        let patch = json_patch::diff(object, &rebase(object, &before, &after));
        let mut response = AdmissionResponse::new(request, None);
        if !patch.is_empty() {
            response.patch_type = Some("JSONPatch");
            response.patch = Some(ByteString(serde_json::to_vec(&patch)?));
        }
        Ok(response)
    })
}

pub(super) fn validate(
    kind: &Kind,
    validator: &Validator,
    request: &AdmissionRequest,
) -> AdmissionResponse {
    refusing_on_failure(kind, request, || {
        let findings = validator(&request.old_object, &request.object)?;
        let refusal = (!findings.allows()).then(|| invalid(kind, request, &findings));
        Ok(AdmissionResponse {
            warnings: findings.warnings,
            ..AdmissionResponse::new(request, refusal)
        })
    })
}

/// In the form of the API server's own refusals, which kubectl prints field by field.
fn invalid(kind: &Kind, request: &AdmissionRequest, findings: &Findings) -> Status {
    let errors = findings.errors.iter();
    let lines = errors.clone().map(|(field, why)| format!("{field}: {why}"));
    let causes = errors.map(|(field, why)| StatusCause {
        reason: "FieldValueInvalid".to_owned(),
        field: field.clone(),
        message: why.clone(),
    });
    let status = Status::failure(&Vec::from_iter(lines).join("; "), "Invalid");
    status.with_code(422).with_details(StatusDetails {
        group: kind.group().to_owned(),
        kind: kind.name().to_owned(),
        name: request.name.clone().unwrap_or_default(),
        causes: causes.collect(),
        uid: String::new(),
        retry_after_seconds: 0,
    })
}

fn refusing_on_failure(
    kind: &Kind,
    request: &AdmissionRequest,
    answer: impl FnOnce() -> Result<AdmissionResponse>,
) -> AdmissionResponse {
    let (code, message) = match caught_now(answer) {
        Ok(Ok(response)) => return response,
        // Its finalizers must be able to go, whatever state it is in.
        Ok(Err(_)) if request.object["metadata"]["deletionTimestamp"].is_string() => {
            return AdmissionResponse::new(request, None);
        }
        Ok(Err(error)) => (400, format!("the object does not fit its type: {error}")),
        Err(panic) => {
            let mut redactor = Redactor::default();
            for object in [&request.object, &request.old_object] {
                redactor.learn(kind, || object.clone());
            }
            let message = format!("the {} webhook {}", kind.name(), redactor.redact(&panic));
            tracing::error!("{message}");
            (500, message)
        }
    };
    AdmissionResponse::new(request, Some(Status::failure(&message, "").with_code(code)))
}
