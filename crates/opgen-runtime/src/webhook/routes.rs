//! From an HTTP request to a review, and back.

use std::{fmt::Display, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{
    admission, conversion,
    registration::{Action, Webhook},
};
use crate::{
    metrics,
    serving::http::{Request, Response, respond, text},
};

/// An object twice, at the API server's limit of 3 MiB, with room to spare.
const ADMISSION_LIMIT: usize = 8 << 20;
/// A conversion can be of a whole list.
const CONVERSION_LIMIT: usize = 64 << 20;
/// The longest that the API server waits for an answer.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Why a request was no review at all.
type Refusal = (StatusCode, String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<Question> {
    api_version: Option<String>,
    kind: Option<String>,
    request: Question,
}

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
    let body = read_body(request, limit).await;
    let response = match body.and_then(|body| answer(&webhooks, webhook, &body)) {
        Ok(review) => respond(StatusCode::OK, "application/json", review.to_string()),
        Err((status, why)) => text(status, &why),
    };
    metrics::webhook_answered(&path, response.status(), started.elapsed());
    response
}

async fn read_body(request: Request, limit: usize) -> Result<Bytes, Refusal> {
    if request.method() != Method::POST {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "send a POST".to_owned()));
    }
    let body = Limited::new(request.into_body(), limit).collect();
    match timeout(READ_TIMEOUT, body).await.map_err(malformed)? {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            let why = format!("a review may have at most {} MiB", limit >> 20);
            Err((StatusCode::PAYLOAD_TOO_LARGE, why))
        }
        Err(error) => Err(malformed(error)),
    }
}

/// The review that answers the one in `body`, which was sent to `webhook`.
pub(super) fn answer(all: &[Webhook], webhook: &Webhook, body: &[u8]) -> Result<Value, Refusal> {
    let kind = &webhook.kind;
    match &webhook.action {
        Action::Default(defaulter) => review(body, |it| admission::default(kind, defaulter, &it)),
        Action::Validate(validator) => review(body, |it| admission::validate(kind, validator, &it)),
        Action::Convert { .. } => review(body, |it| conversion::convert(all, it)),
    }
}

fn review<Question: DeserializeOwned, Answer: Serialize>(
    body: &[u8],
    answer: impl FnOnce(Question) -> Answer,
) -> Result<Value, Refusal> {
    let review: Review<Question> = serde_json::from_slice(body)
        .map_err(|error| malformed(format!("this is not a review: {error}")))?;
    let response = answer(review.request);
    Ok(json!({"apiVersion": review.api_version, "kind": review.kind, "response": response}))
}

fn malformed(why: impl Display) -> Refusal {
    (StatusCode::BAD_REQUEST, why.to_string())
}
