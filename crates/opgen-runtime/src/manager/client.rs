//! kube's client, with a deadline for its requests, a count of them and a gate on its writes.

use std::{sync::Arc, task::Poll, time::Duration};

use futures::{FutureExt, future::poll_fn};
use http::{Method, Request, StatusCode, Uri, header::UPGRADE};
use http_body_util::{BodyExt, Full};
use kube::{
    Client, Config,
    client::{Body, DynBody, retry::RetryPolicy},
};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tower::{BoxError, ServiceExt, retry::Retry, service_fn};
use tracing::{Instrument, field::Empty};

use super::election::Leadership;
use crate::{
    cluster::{
        api::{Api, no_answer},
        connection_pool::{Answer, ConnectionPool},
        subresources::SentOnce,
    },
    model::error::Result,
    system::debug_switches::scaled,
    telemetry::metrics::Metrics,
};

/// Just past the API server's own limit, so that it cuts short no request of the author's that
/// could still succeed. The runtime's requests have shorter ones.
const LONGEST_REQUEST: Duration = Duration::from_secs(65);
/// A request that is given up after this long suggests that the other connections are dead too.
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(3);
const THROTTLING_LOGGED_EVERY: Duration = Duration::from_secs(10);
/// A 429 that comes this long after the last one is no sign of an overloaded server.
const LONE_AFTER: Duration = Duration::from_secs(60);

/// Makes clients that share their connections and their metrics.
pub(crate) struct Connector {
    connections: Arc<ConnectionPool>,
    metrics: Arc<Metrics>,
    host: String,
    namespace: String,
    throttling_logged_at: Mutex<Option<Instant>>,
}

impl Connector {
    pub fn new(mut config: Config, user_agent: &str) -> Result<Arc<Self>> {
        let host = config.cluster_url.authority().map(ToString::to_string);
        let agent = (http::header::USER_AGENT, user_agent.parse()?);
        config.headers.push(agent);
        // The same retries are made here, where each can be counted.
        config.default_retry = false;
        Ok(Arc::new(Self {
            metrics: Arc::default(),
            host: host.unwrap_or_default(),
            namespace: config.default_namespace.clone(),
            connections: Arc::new(ConnectionPool::new(config)?),
            throttling_logged_at: Mutex::default(),
        }))
    }

    /// It sends no write while `leadership` is given and has run out.
    pub fn api(
        self: &Arc<Self>,
        operator: &'static str,
        leadership: Option<Arc<Leadership>>,
    ) -> Api {
        let this = self.clone();
        let once = service_fn(move |request| this.clone().attempt(request, leadership.clone()));
        let retrying = Retry::new(RetryPolicy::server_retry(), once.clone());
        let service = service_fn(move |request: Request<Body>| {
            let is_endless = is_long_running(request.uri());
            let answer = match request.extensions().get::<SentOnce>() {
                Some(SentOnce) => once.clone().oneshot(request).left_future(),
                None => retrying.clone().oneshot(request).right_future(),
            };
            async move {
                if is_endless {
                    return answer.await;
                }
                let limit = scaled(LONGEST_REQUEST);
                timeout(limit, answer).await.map_err(|_| no_answer(limit))?
            }
        });
        Api {
            client: Client::new(service, &self.namespace),
            connections: self.connections.clone(),
            operator,
            metrics: self.metrics.clone(),
        }
    }

    async fn attempt(
        self: Arc<Self>,
        request: Request<Body>,
        leadership: Option<Arc<Leadership>>,
    ) -> Result<Answer, BoxError> {
        let method = request.method().clone();
        let uri = request.uri().clone();
        let leadership = leadership.filter(|_| may_change_something(&request));
        let is_retried = request.extensions().get::<SentOnce>().is_none();
        let mut attempt = Attempt {
            connector: &self,
            method,
            sent_at: Instant::now(),
            status: None,
        };
        let span = tracing::debug_span!(
            "request",
            otel.name = attempt.method.as_str(),
            otel.kind = "client",
            http.request.method = attempt.method.as_str(),
            url.path = uri.path(),
            http.response.status_code = Empty,
            otel.status_code = Empty,
        );
        let mut sending = Box::pin(self.exchange(request).instrument(span.clone()));
        // Checked at every step, as connecting can outlast the lease.
        let response = poll_fn(|context| match &leadership {
            Some(leadership) if !leadership.is_held() => {
                Poll::Ready(Err("this replica is not the leader".into()))
            }
            _ => sending.as_mut().poll(context),
        })
        .await;
        if response
            .as_ref()
            .ok()
            .is_none_or(|response| response.status().is_server_error())
        {
            span.record("otel.status_code", "error");
        }
        if let Ok(response) = &response {
            attempt.status = Some(response.status());
            span.record(
                "http.response.status_code",
                i64::from(response.status().as_u16()),
            );
            if is_retried {
                self.log_throttling(&attempt.method, &uri, response.status());
            }
        }
        response
    }

    /// Reads the whole of a reply that has an end, so that the deadline covers it.
    async fn exchange(&self, request: Request<Body>) -> Result<Answer, BoxError> {
        let is_endless = is_long_running(request.uri());
        let response = self.connections.send(request).await?;
        if is_endless {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = Full::new(body.collect().await?.to_bytes());
        let body: Box<DynBody> = Box::new(body.map_err(BoxError::from));
        Ok(Answer::from_parts(head, body))
    }

    fn log_throttling(&self, method: &Method, uri: &Uri, status: StatusCode) {
        if !matches!(status.as_u16(), 429 | 503 | 504) {
            return;
        }
        let mut logged_at = self.throttling_logged_at.lock();
        if logged_at.is_none_or(|time| time.elapsed() >= THROTTLING_LOGGED_EVERY) {
            let since_last = logged_at.replace(Instant::now()).map(|time| time.elapsed());
            let path = uri.path();
            let message = format!("the API server answers {status} to {method} {path}");
            if is_ordinary(status, since_last) {
                tracing::info!("{message}; trying again")
            } else {
                tracing::warn!("{message}; trying again")
            }
        }
    }
}

/// A healthy server answers 429 for a moment while it fills its cache of a new CRD.
fn is_ordinary(status: StatusCode, since_last_logged: Option<Duration>) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS
        && since_last_logged.is_none_or(|pause| pause >= LONE_AFTER)
}

/// Counts a request however it ends, also if its sender stops waiting.
struct Attempt<'a> {
    connector: &'a Connector,
    method: Method,
    sent_at: Instant,
    status: Option<StatusCode>,
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.connector
            .metrics
            .requested(&self.method, &self.connector.host, self.status);
        if self.status.is_none() && self.sent_at.elapsed() >= scaled(SUSPICIOUS_SILENCE) {
            self.connector.connections.replace(self.sent_at);
        }
    }
}

/// Exec, attach and port-forward are GETs that ask for a websocket.
fn may_change_something<B>(request: &Request<B>) -> bool {
    request.method() != Method::GET || request.headers().contains_key(UPGRADE)
}

/// The requests to which the API server sets no limit either.
fn is_long_running(uri: &Uri) -> bool {
    let mut query = uri.query().unwrap_or_default().split('&');
    let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
    let rest = match segments.as_slice() {
        ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
        _ => &[],
    };
    let subresource = match rest {
        ["watch", ..] => return true,
        ["namespaces", _, _, _, subresource, ..] => subresource,
        ["namespaces", ..] => return query.any(is_watch),
        [_, _, subresource, ..] => subresource,
        _ => return query.any(is_watch),
    };
    // Those of aggregated servers, such as a virtual machine's console, are not known by name.
    !matches!(
        *subresource,
        "status" | "scale" | "eviction" | "token" | "binding"
    )
}

fn is_watch(parameter: &str) -> bool {
    matches!(parameter, "watch=true" | "watch=1")
}

#[cfg(test)]
mod tests {
    use opgen_common::causes::with_causes;

    use super::*;

    #[tokio::test]
    async fn a_replica_that_does_not_lead_sends_no_write_and_opens_no_websocket() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        crate::system::tls::install_provider();
        let connector = Connector::new(Config::new(url.parse().unwrap()), "shop").unwrap();
        let client = connector.api("shop", Some(Arc::default())).client;
        let exec = Request::get("/api/v1/namespaces/a/pods/b/exec").header(UPGRADE, "websocket");
        for request in [exec, Request::post("/api/v1/namespaces/a/pods/b/eviction")] {
            let refusal = client.request_text(request.body(Vec::new()).unwrap()).await;
            assert!(with_causes(&refusal.unwrap_err()).contains("not the leader"));
        }
        assert!(listener.accept().is_err());
        assert!(!may_change_something(&Request::new(())));
    }

    #[test]
    fn only_streams_have_no_deadline() {
        for (uri, expected) in [
            ("/api/v1/pods?limit=500", false),
            ("/api/v1/pods?&watch=true&timeoutSeconds=30", true),
            ("/api/v1/namespaces/a/pods?watch=1", true),
            ("/api/v1/namespaces/log/pods/exec", false),
            ("/api/v1/namespaces/a/pods/b/log?follow=true", true),
            ("/api/v1/namespaces/a/services/b/proxy/backup", true),
            ("/api/v1/nodes/a/proxy/stats", true),
            ("/api/v1/nodes/a/status", false),
            ("/apis/apps/v1/namespaces/a/deployments/b/scale", false),
            ("/version", false),
        ] {
            assert_eq!(is_long_running(&uri.parse().unwrap()), expected, "{uri}");
        }
    }

    #[test]
    fn only_a_lone_429_is_no_cause_for_a_warning() {
        let after = |seconds| Some(Duration::from_secs(seconds));
        for (status, since_last, expected) in [
            (StatusCode::TOO_MANY_REQUESTS, None, true),
            (StatusCode::TOO_MANY_REQUESTS, after(10), false),
            (StatusCode::TOO_MANY_REQUESTS, after(60), true),
            (StatusCode::SERVICE_UNAVAILABLE, None, false),
        ] {
            assert_eq!(is_ordinary(status, since_last), expected);
        }
    }
}
