//! From an HTTP request to a review, and back.

use std::{sync::Arc, time::Duration};

use http::{Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{Action, Webhook, admission, conversion};
use crate::manager::{
    metrics,
    server::{Request, Response, respond, text},
};

/// An object twice, at the API server's limit of 3 MiB, with room to spare.
const ADMISSION_LIMIT: usize = 8 << 20;
/// A conversion can be of a whole list.
const CONVERSION_LIMIT: usize = 64 << 20;
/// The longest that the API server waits for an answer.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn route(webhooks: Arc<[Webhook]>, request: Request) -> Response {
    let path = request.uri().path().to_owned();
    let Some(webhook) = webhooks.iter().find(|it| it.path() == path) else {
        return text(StatusCode::NOT_FOUND, "no webhook has this path");
    };
    let started = Instant::now();
    let limit = match webhook.action {
        Action::Convert { .. } => CONVERSION_LIMIT,
        _ => ADMISSION_LIMIT,
    };
    let response = match read_review(request, limit).await {
        Err((status, why)) => text(status, &why),
        Ok(review) => {
            let (kind, request) = (&webhook.kind, &review["request"]);
            let mut response = match &webhook.action {
                Action::Default(defaulter) => admission::default(kind, defaulter, request),
                Action::Validate(validator) => admission::validate(kind, validator, request),
                Action::Convert { .. } => conversion::convert(&webhooks, request),
            };
            response["uid"] = request["uid"].clone();
            let (version, kind) = (&review["apiVersion"], &review["kind"]);
            let review = json!({"apiVersion": version, "kind": kind, "response": response});
            respond(StatusCode::OK, "application/json", review.to_string())
        }
    };
    metrics::webhook_answered(&path, response.status(), started.elapsed());
    response
}

async fn read_review(request: Request, limit: usize) -> Result<Value, (StatusCode, String)> {
    if request.method() != Method::POST {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "send a POST".to_owned()));
    }
    let malformed = |why: &dyn std::fmt::Display| (StatusCode::BAD_REQUEST, why.to_string());
    let body = Limited::new(request.into_body(), limit).collect();
    let body = match timeout(READ_TIMEOUT, body).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            let why = format!("a review may have at most {} MiB", limit >> 20);
            return Err((StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        Ok(Err(error)) => return Err(malformed(&error)),
        Err(error) => return Err(malformed(&error)),
    };
    let review: Value = serde_json::from_slice(&body).map_err(|error| malformed(&error))?;
    if !review["request"]["uid"].is_string() {
        return Err(malformed(&"expected a review with request.uid"));
    }
    Ok(review)
}
