//! The operator's own servers for the probes and the metrics, where the options give them an address.

use std::{future::ready, sync::Arc};

use bytes::Bytes;
use http::{StatusCode, header::AUTHORIZATION};
use http_body_util::Full;
use serde_json::{Value, json};

use super::{assembly::Manager, endpoints::Endpoints};
use crate::{
    cluster::api::Api,
    model::error::{Error, Result},
    system::{
        http::{HttpRequest, Response, Routes, listen, serve, text},
        tls::Certificate,
    },
};

pub(super) async fn serve_probes(manager: &Manager, endpoints: Endpoints) -> Result<()> {
    let Some(address) = manager.options.health_probe_bind_address.0 else {
        return Ok(());
    };
    let routes: Routes = Arc::new(move |request| {
        // Anybody may ask on this port, so it must never answer for the metrics.
        let response = match request.uri().path() {
            "/healthz" | "/readyz" => respond(&endpoints, &request),
            _ => text(StatusCode::NOT_FOUND, "try /healthz or /readyz"),
        };
        Box::pin(ready(response))
    });
    let listener = listen(address, "--health-probe-bind-address").await?;
    manager.background.spawn(serve(listener, None, routes));
    Ok(())
}

pub(super) async fn serve_metrics(manager: &Manager, endpoints: Endpoints) -> Result<()> {
    let options = &manager.options;
    let Some(address) = options.metrics_bind_address.0 else {
        return Ok(());
    };
    let certificate = match &options.metrics_cert_path {
        _ if !options.metrics_secure => None,
        Some(folder) => Some(Certificate::from_folder(
            folder.clone(),
            &manager.background,
        )?),
        None => Some(Certificate::self_signed(manager.api.operator)?),
    };
    let authorizer = options.metrics_secure.then(|| manager.api.clone());
    let routes: Routes =
        Arc::new(move |request| Box::pin(scrape(request, authorizer.clone(), endpoints.clone())));
    let tls = certificate.map(Certificate::acceptor).transpose()?;
    let listener = listen(address, "--metrics-bind-address").await?;
    manager.background.spawn(serve(listener, tls, routes));
    Ok(())
}

/// With an `authorizer`, only those get the metrics whom that API server allows to.
async fn scrape(request: HttpRequest, authorizer: Option<Api>, endpoints: Endpoints) -> Response {
    if request.uri().path() != "/metrics" {
        return text(StatusCode::NOT_FOUND, "try /metrics");
    }
    if let Some(api) = authorizer {
        let header = request.headers().get(AUTHORIZATION);
        let token = header.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        match refusal(&api, token.unwrap_or_default()).await {
            Ok(None) => {}
            Ok(Some(refusal)) => return refusal,
            Err(error) => {
                tracing::warn!("cannot check who is asking for metrics: {error}");
                return text(StatusCode::INTERNAL_SERVER_ERROR, "cannot check the token");
            }
        }
    }
    respond(&endpoints, &request)
}

fn respond(endpoints: &Endpoints, request: &HttpRequest) -> Response {
    endpoints.respond(request.uri()).map(Full::<Bytes>::from)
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
