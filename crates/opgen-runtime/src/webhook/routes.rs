//! From an HTTP request to a review, and back.

use std::{fmt::Display, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::{
    admission,
    budget::{Budget, DecodedSize, LARGEST, Share, refusal},
    conversion,
    drain::Traffic,
    registration::Action,
    served::ServedWebhook,
};
use crate::{
    system::http::{HttpRequest, Response, close_after, respond, text},
    telemetry::metrics::Metrics,
};

/// An object twice, at the API server's limit of 3 MiB, with room to spare.
const ADMISSION_LIMIT: usize = 8 << 20;
/// A conversion can be of a whole list.
const CONVERSION_LIMIT: usize = 64 << 20;
/// The longest that the API server waits for an answer.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// So that it gets our reason before it gives up.
const ANSWER_EARLIER_BY: Duration = Duration::from_millis(250);
/// How many decoded copies of a review there may be at once.
const COPIES: usize = 3;
/// For the object that a Scale belongs to.
const SCALE_ALLOWANCE: usize = 1 << 20;

/// Why a request got no review as its answer.
type Refusal = (StatusCode, String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<Question> {
    api_version: Option<String>,
    kind: Option<String>,
    request: Question,
}

pub(super) struct Router {
    webhooks: Vec<ServedWebhook>,
    budgets: Vec<Budget>,
    pub traffic: Arc<Traffic>,
    metrics: Arc<Metrics>,
}

/// It holds its share of the budget until it has been sent.
struct Answer {
    review: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        &self.review
    }
}

impl Router {
    pub fn new(webhooks: Vec<ServedWebhook>, metrics: Arc<Metrics>) -> Self {
        Self {
            budgets: Budget::for_each_of(webhooks.len()),
            webhooks,
            traffic: Arc::default(),
            metrics,
        }
    }

    pub async fn route(self: Arc<Self>, request: HttpRequest) -> Response {
        let _under_way = self.traffic.begin();
        let path = request.uri().path().to_owned();
        let has_path = |(served, _): &(&ServedWebhook, _)| {
            served.webhook.path() == path
                || served
                    .webhook
                    .scale_path()
                    .is_some_and(|scale_path| scale_path == path)
        };
        let Some((served, budget)) = self.webhooks.iter().zip(&self.budgets).find(has_path) else {
            return text(StatusCode::NOT_FOUND, "no webhook has this path");
        };
        let started = Instant::now();
        let limit = patience(request.uri());
        let mut awaited = String::new();
        let span = tracing::debug_span!("review", otel.kind = "server", url.path = path);
        let answering = self
            .receive(served, budget, request, &mut awaited)
            .instrument(span);
        let answered = timeout(limit - ANSWER_EARLIER_BY, answering).await;
        let mut response = match answered.unwrap_or_else(|_| {
            let why = format!("it has waited {} s for {awaited}", limit.as_secs());
            Err(undecided(served, &why))
        }) {
            Ok(answer) => respond(
                StatusCode::OK,
                "application/json",
                Bytes::from_owner(answer).into(),
            ),
            Err((status, why)) => text(status, &why),
        };
        self.metrics
            .webhook_answered(&path, response.status(), started.elapsed());
        if self.traffic.is_draining() {
            close_after(&mut response);
        }
        response
    }

    /// Keeps in `awaited` what it is waiting for.
    async fn receive(
        &self,
        served: &ServedWebhook,
        budget: &Budget,
        request: HttpRequest,
        awaited: &mut String,
    ) -> Result<Answer, Refusal> {
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "send a POST".to_owned()));
        }
        let is_conversion = matches!(served.webhook.action, Action::Convert { .. });
        let limit = if is_conversion {
            CONVERSION_LIMIT
        } else {
            ADMISSION_LIMIT
        };
        let is_scale = request.uri().path().ends_with("/scale");
        let length = request.body().size_hint().exact();
        let length = length.map_or(limit, |length| length.try_into().unwrap_or(usize::MAX));
        if length > limit {
            return Err(too_long(limit));
        }
        served.environment.prepared(awaited).await;
        "memory, which other reviews hold".clone_into(awaited);
        let mut share = budget.for_body(length, is_conversion).await;
        let body = read(request.into_body(), length).await?;
        let decoded = DecodedSize::of(&body).as_type;
        if let Some(why) = refusal(body.len() + decoded, LARGEST).filter(|_| !is_conversion) {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        let size = COPIES * decoded + usize::from(is_scale) * SCALE_ALLOWANCE;
        budget.for_work(&mut share, size).await;
        "its function".clone_into(awaited);
        let review = answer(&self.webhooks, served, &body).await?;
        Ok(Answer {
            review,
            _share: share,
        })
    }
}

/// The API server says how long it will wait.
fn patience(uri: &Uri) -> Duration {
    let mut parameters = uri.query().unwrap_or_default().split('&');
    let seconds = parameters.find_map(|parameter| {
        parameter
            .strip_prefix("timeout=")?
            .strip_suffix('s')?
            .parse()
            .ok()
    });
    seconds
        .map_or(LONGEST_WAIT, Duration::from_secs)
        .clamp(Duration::from_secs(1), LONGEST_WAIT)
}

async fn read(mut body: Incoming, limit: usize) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::with_capacity(limit);
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(malformed)?.into_data().unwrap_or_default();
        if bytes.len() + data.len() > limit {
            return Err(too_long(limit));
        }
        bytes.extend_from_slice(&data);
    }
    Ok(bytes)
}

/// The review that answers the one in `body`, which was sent to `served`.
pub(super) async fn answer(
    all: &[ServedWebhook],
    served: &ServedWebhook,
    body: &[u8],
) -> Result<Vec<u8>, Refusal> {
    if let Action::Convert { .. } = served.webhook.action {
        let review: Review<_> = parse(body)?;
        let version = json!(review.api_version);
        let kind = json!(review.kind);
        // Growing it would need the memory twice, and what is not written to takes none.
        let mut answer = Vec::with_capacity(2 * body.len());
        answer.extend(format!(r#"{{"apiVersion":{version},"kind":{kind},"response":"#).bytes());
        let webhooks = Vec::from_iter(all.iter().map(|served| &served.webhook));
        conversion::convert(&webhooks, &review.request, &mut answer).await;
        answer.push(b'}');
        return Ok(answer);
    }
    let review: Review<_> = parse(body)?;
    let response = admission::review(served, &review.request).await;
    let response = response.map_err(|why| undecided(served, &why))?;
    let answer =
        json!({"apiVersion": review.api_version, "kind": review.kind, "response": response});
    Ok(answer.to_string().into_bytes())
}

fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body)
        .map_err(|error| malformed(format!("this is not a review: {error}")))
}

/// With this status the API server passes the text on.
fn undecided(served: &ServedWebhook, why: &str) -> Refusal {
    let message = format!("{} cannot decide: {why}", served.webhook.title());
    tracing::error!("{message}");
    (StatusCode::INTERNAL_SERVER_ERROR, message)
}

fn too_long(limit: usize) -> Refusal {
    let why = format!("a review may have at most {} MiB", limit >> 20);
    (StatusCode::PAYLOAD_TOO_LARGE, why)
}

fn malformed(why: impl Display) -> Refusal {
    (StatusCode::BAD_REQUEST, why.to_string())
}
