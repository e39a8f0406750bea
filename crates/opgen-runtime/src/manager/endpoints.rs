//! `/healthz`, `/readyz` and `/metrics`.

use std::{future::ready, sync::Arc, time::Duration};

use http::{StatusCode, header::AUTHORIZATION};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::flags::Flags;
use crate::{
    cluster::api::Api,
    engine::{Connection, Worker},
    error::{Error, Result},
    health::Health,
    metrics,
    serving::{
        http::{Request, Response, Routes, listen, respond, serve, text},
        tls::Certificate,
    },
};

const DROP_SERIES_EVERY: Duration = Duration::from_secs(60);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn serve_probes(flags: &Flags, health: Arc<Health>) -> Result<()> {
    let Some(address) = flags.health_probe_bind_address.0 else {
        return Ok(());
    };
    let routes: Routes = Arc::new(move |request| Box::pin(ready(probe(&request, &health))));
    let listener = listen(address, "--health-probe-bind-address").await?;
    tokio::spawn(serve(listener, None, routes));
    Ok(())
}

fn probe(request: &Request, health: &Health) -> Response {
    let problems = match request.uri().path() {
        "/healthz" => Vec::new(),
        "/readyz" if request.uri().query() == Some("only=webhooks") => health.routing_problems(),
        "/readyz" => health.problems(),
        _ => return text(StatusCode::NOT_FOUND, "try /healthz or /readyz"),
    };
    if problems.is_empty() {
        return text(StatusCode::OK, "ok");
    }
    text(StatusCode::SERVICE_UNAVAILABLE, &problems.join("\n"))
}

pub(super) async fn serve_metrics(
    flags: &Flags,
    connection: &Arc<Connection>,
    workers: &[Arc<Worker>],
) -> Result<()> {
    tokio::spawn(keep_dropping_series(connection.clone()));
    let api = &connection.ungated_api;
    let Some(address) = flags.metrics_bind_address.0 else {
        return Ok(());
    };
    let certificate = match &flags.metrics_cert_path {
        _ if !flags.metrics_secure => None,
        Some(folder) => Some(Certificate::from_folder(folder.clone())?),
        None => Some(Certificate::self_signed(api.operator)?),
    };
    let (is_secure, connection) = (flags.metrics_secure, connection.clone());
    let workers: Arc<[Arc<Worker>]> = workers.into();
    let routes: Routes = Arc::new(move |request| {
        Box::pin(scrape(
            request,
            is_secure,
            connection.clone(),
            workers.clone(),
        ))
    });
    let tls = certificate.map(Certificate::acceptor).transpose()?;
    let listener = listen(address, "--metrics-bind-address").await?;
    tokio::spawn(serve(listener, tls, routes));
    Ok(())
}

/// They would pile up if nobody scraped.
async fn keep_dropping_series(connection: Arc<Connection>) {
    loop {
        sleep(DROP_SERIES_EVERY).await;
        drop_series_of_lost_objects(&connection);
    }
}

fn drop_series_of_lost_objects(connection: &Connection) {
    metrics::drop_lost_objects(|kind, key| connection.has_lost(kind, key));
}

async fn scrape(
    request: Request,
    is_secure: bool,
    connection: Arc<Connection>,
    workers: Arc<[Arc<Worker>]>,
) -> Response {
    if request.uri().path() != "/metrics" {
        return text(StatusCode::NOT_FOUND, "try /metrics");
    }
    if is_secure {
        let header = request.headers().get(AUTHORIZATION);
        let token = header.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        match refusal(&connection.ungated_api, token.unwrap_or_default()).await {
            Ok(None) => {}
            Ok(Some(refusal)) => return refusal,
            Err(error) => {
                tracing::warn!("cannot check who is asking for metrics: {error}");
                return text(StatusCode::INTERNAL_SERVER_ERROR, "cannot check the token");
            }
        }
    }
    workers.iter().for_each(|worker| worker.measure());
    drop_series_of_lost_objects(&connection);
    match metrics::render() {
        Ok(body) => respond(StatusCode::OK, OPEN_METRICS, body),
        Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}

/// Asks the API server whose token this is, and whether they may get `/metrics`.
async fn refusal(api: &Api, token: &str) -> Result<Option<Response>, Error> {
    let unknown = || Some(text(StatusCode::UNAUTHORIZED, "send a valid bearer token"));
    if token.is_empty() {
        return Ok(unknown());
    }
    let path = "/apis/authentication.k8s.io/v1/tokenreviews";
    let review: Value = api.post(path, &json!({"spec": {"token": token}})).await?;
    if review["status"]["authenticated"] != true {
        return Ok(unknown());
    }
    let user = &review["status"]["user"];
    let question = json!({"spec": {
        "user": user["username"],
        "uid": user["uid"],
        "groups": user["groups"],
        "extra": user["extra"],
        "nonResourceAttributes": {"verb": "get", "path": "/metrics"},
    }});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    let answer: Value = api.post(path, &question).await?;
    let allowed = answer["status"]["allowed"] == true;
    let cure = "bind the operator's metrics-reader ClusterRole to this user";
    Ok((!allowed).then(|| text(StatusCode::FORBIDDEN, cure)))
}
