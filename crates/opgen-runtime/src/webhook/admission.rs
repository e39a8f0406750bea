//! Answers the `request` of an AdmissionReview.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Defaulter, Findings, Validator, defaulting::rebase};
use crate::{
    Result,
    engine::{Redactor, caught_now},
    kind::Kind,
};

pub(super) fn default(kind: &Kind, defaulter: &Defaulter, request: &Value) -> Value {
    let object = &request["object"];
    guarded(kind, request, || {
        let (before, after) = defaulter(object)?;
        let patch = json_patch::diff(object, &rebase(object, &before, &after));
        if patch.is_empty() {
            return Ok(json!({"allowed": true}));
        }
        let patch = BASE64_STANDARD.encode(serde_json::to_vec(&patch)?);
        Ok(json!({"allowed": true, "patchType": "JSONPatch", "patch": patch}))
    })
}

pub(super) fn validate(kind: &Kind, validator: &Validator, request: &Value) -> Value {
    guarded(kind, request, || {
        let findings = validator(&request["oldObject"], &request["object"])?;
        let mut response = json!({"allowed": findings.allows(), "warnings": findings.warnings});
        if !findings.allows() {
            response["status"] = invalid(kind, request, &findings);
        }
        Ok(response)
    })
}

/// In the form of the API server's own refusals, which kubectl prints field by field.
fn invalid(kind: &Kind, request: &Value, findings: &Findings) -> Value {
    let errors = findings.errors.iter();
    let lines: Vec<String> = errors
        .clone()
        .map(|(field, why)| format!("{field}: {why}"))
        .collect();
    let causes = errors
        .map(|(field, why)| json!({"reason": "FieldValueInvalid", "field": field, "message": why}));
    json!({
        "code": 422,
        "reason": "Invalid",
        "message": lines.join("; "),
        "details": {
            "group": kind.group(),
            "kind": kind.name(),
            "name": request["name"],
            "causes": causes.collect::<Vec<_>>(),
        },
    })
}

fn guarded(kind: &Kind, request: &Value, answer: impl FnOnce() -> Result<Value>) -> Value {
    let refusal = |code: u16, message: &str| json!({"allowed": false, "status": {"code": code, "message": message}});
    match caught_now(answer) {
        Ok(Ok(response)) => response,
        // Its finalizers must be able to go, whatever state it is in.
        Ok(Err(_)) if request["object"]["metadata"]["deletionTimestamp"].is_string() => {
            json!({"allowed": true})
        }
        Ok(Err(error)) => refusal(400, &format!("the object does not fit its type: {error}")),
        Err(panic) => {
            let mut redactor = Redactor::default();
            for side in ["object", "oldObject"] {
                redactor.learn(kind, || request[side].clone());
            }
            let message = format!("the {} webhook {}", kind.name(), redactor.redact(&panic));
            tracing::error!("{message}");
            refusal(500, &message)
        }
    }
}
