//! Answers the `request` of an AdmissionReview.
//!
//! kube's admission types do not serve here: they decode the objects, and a patch must be made
//! against exactly what was sent.

use k8s_openapi::{ByteString, api::authentication::v1::UserInfo};
use kube::core::{
    Status,
    response::{StatusCause, StatusDetails},
};
use opgen_common::json::without_position;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    defaulting,
    findings::Findings,
    function::{Call, Started},
    registration::{Action, Webhook},
    request::{Admission, Operation},
    scale,
    served::ServedWebhook,
};
use crate::{
    cluster::{gate, seam::Query},
    model::{
        error::{Class, Error},
        kind::Kind,
        object::Key,
    },
    reconcile::caller::Caller,
    system::panics::caught,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmissionRequest<'a> {
    uid: String,
    name: Option<String>,
    namespace: Option<String>,
    sub_resource: Option<String>,
    user_info: Option<UserInfo>,
    dry_run: Option<bool>,
    /// Absent in a delete.
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    /// Absent in a create.
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

impl AdmissionRequest<'_> {
    fn objects(&self) -> [Option<&str>; 2] {
        [self.old_object, self.object].map(|raw| raw.map(RawValue::get))
    }

    fn admission(&self) -> Admission {
        Admission {
            user: self.user_info.clone().unwrap_or_default(),
            operation: match self.objects() {
                [Some(_), Some(_)] => Operation::Update,
                [Some(_), None] => Operation::Delete,
                [None, _] => Operation::Create,
            },
            is_dry_run: self.dry_run == Some(true),
        }
    }

    fn is_being_deleted(&self) -> bool {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            deletion_timestamp: Option<String>,
        }
        let object = self
            .object
            .and_then(|raw| serde_json::from_str(raw.get()).ok());
        object.is_some_and(|object: Object| object.metadata.deletion_timestamp.is_some())
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmissionResponse {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<ByteString>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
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

enum Failure {
    DoesNotFit(serde_json::Error),
    Function(Error),
}

/// Fails if the webhook could not decide, so that the API server goes by its failure policy.
pub(super) async fn review(
    served: &ServedWebhook,
    request: &AdmissionRequest<'_>,
) -> Result<AdmissionResponse, String> {
    let kind = &served.webhook.kind;
    let namespace = request.namespace.as_deref();
    let call = Call {
        caller: Caller::ownerless(&served.environment, namespace.unwrap_or_default()),
        admission: request.admission(),
    };
    for object in request.objects().into_iter().flatten() {
        let parsed = || serde_json::from_str(object).unwrap_or_default();
        call.caller.redactor().learn(kind, parsed);
    }
    let redacted = |text: &str| call.caller.redact(text);
    let redactor = call.caller.redactor().handle();
    let deciding = caught(decide(&served.webhook, request, &call));
    // Its configuration tells the API server that it has no side effects in a dry run.
    let deciding = gate::reviewing(call.admission.is_dry_run, deciding);
    let (code, message) = match redactor.scope(deciding).await {
        Ok(Ok(response)) => return Ok(response),
        // Its finalizers must be able to go, whatever state it is in.
        Ok(Err(Failure::DoesNotFit(_))) if request.is_being_deleted() => {
            return Ok(AdmissionResponse::new(request, None));
        }
        Ok(Err(Failure::DoesNotFit(error))) => (
            400,
            format!(
                "the object does not fit its type: {}",
                redacted(&without_position(&error))
            ),
        ),
        Ok(Err(Failure::Function(error))) if error.class == Class::Terminal => {
            (400, redacted(&error.message))
        }
        Ok(Err(Failure::Function(error))) => return Err(redacted(&error.message)),
        Err(panic) => {
            let message = format!("the {} webhook {}", kind.name(), redacted(&panic));
            tracing::error!("{message}");
            (500, message)
        }
    };
    let refusal = Status::failure(&message, "").with_code(code);
    Ok(AdmissionResponse::new(request, Some(refusal)))
}

async fn decide(
    webhook: &Webhook,
    request: &AdmissionRequest<'_>,
    call: &Call,
) -> Result<AdmissionResponse, Failure> {
    let mut response = AdmissionResponse::new(request, None);
    match &webhook.action {
        // In a rollout the configuration can be another version's.
        _ if !webhook.reviews(call.admission.operation) => {}
        Action::Default(defaulter) => {
            let sent = request.objects()[1].unwrap_or("null");
            let [before, after] = finished(defaulter(sent, call)).await?;
            let patch = defaulting::patch([sent, &before, &after]).map_err(Failure::Function)?;
            if !patch.is_empty() {
                response.patch_type = Some("JSONPatch");
                response.patch = Some(ByteString(patch.to_string().into_bytes()));
            }
        }
        Action::Validate(validator) => {
            let started = if request.sub_resource.as_deref() == Some("scale") {
                let objects = objects_of_scale(webhook, request, &call.caller).await;
                let Some([old, new]) = objects.map_err(Failure::Function)? else {
                    return Ok(response);
                };
                validator([Some(&old), Some(&new)], call)
            } else {
                validator(request.objects(), call)
            };
            let mut findings = finished(started).await?;
            let errors = findings.errors.iter_mut();
            let errors = errors.flat_map(|(field, why)| [field, why]);
            for text in errors.chain(&mut findings.warnings) {
                *text = call.caller.redact(text);
            }
            let refusal = (!findings.allows()).then(|| invalid(&webhook.kind, request, &findings));
            response = AdmissionResponse::new(request, refusal);
            response.warnings = findings.warnings;
        }
        Action::Convert { .. } => {}
    }
    Ok(response)
}

async fn finished<T>(started: Started<T>) -> Result<T, Failure> {
    let work = started.map_err(Failure::DoesNotFit)?;
    work.await.map_err(Failure::Function)
}

/// The object before and after, unless it is none of this webhook's business.
async fn objects_of_scale(
    webhook: &Webhook,
    request: &AdmissionRequest<'_>,
    caller: &Caller,
) -> Result<Option<[String; 2]>, Error> {
    let [namespace, name] = [&request.namespace, &request.name].map(|part| part.as_deref());
    let key = Key::new(namespace.unwrap_or_default(), name.unwrap_or_default());
    // A Scale has no labels for the API server to select by, so the selector is tested here.
    let query = Query::labelled(webhook.selector.clone());
    let (Some(field), [Some(old), Some(new)]) = (&webhook.scale_field, request.objects()) else {
        return Ok(None);
    };
    let stored = caller.cluster().get(&webhook.kind, &key).await?;
    let Some(stored) = stored.filter(|stored| query.selects(stored)) else {
        return Ok(None);
    };
    let scales = [&serde_json::from_str(old)?, &serde_json::from_str(new)?];
    let scaled = scale::scaled(stored.value(), field, scales)?;
    Ok(Some([stored.json.get().into_owned(), scaled.to_string()]))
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
