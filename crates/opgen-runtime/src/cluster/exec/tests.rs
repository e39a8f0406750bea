use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use http::{Request, Response, StatusCode, header::SEC_WEBSOCKET_PROTOCOL};
use kube::{Client, Config, client::Body};
use opgen_common::causes::with_causes;
use tower::{BoxError, service_fn};

use super::*;
use crate::cluster::connection_pool::ConnectionPool;

/// Returns whether the command started, and the error, on a server that speaks only version 4 of the protocol.
///
/// Kubernetes 1.29 hands the request to the container runtime. That starts the command once the handshake has
/// succeeded, and answers with an empty 403 if it knows none of the versions on offer.
async fn on_an_old_server(stdin: &[u8]) -> (bool, String) {
    let started = Arc::new(AtomicBool::new(false));
    let has_started = started.clone();
    let server = service_fn(move |request: Request<Body>| {
        let offered = request.headers()[SEC_WEBSOCKET_PROTOCOL].to_str().unwrap();
        let mut response = Response::new(Body::empty());
        if offered.contains("v4.channel.k8s.io") {
            started.store(true, SeqCst);
            *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        } else {
            *response.status_mut() = StatusCode::FORBIDDEN;
        }
        async { Ok::<_, BoxError>(response) }
    });
    let config = Config::new("http://cluster.invalid".parse().unwrap());
    let api = Api {
        client: Client::new(server, "home"),
        connections: Arc::new(ConnectionPool::new(config).unwrap()),
        operator: "shop",
        metrics: Arc::default(),
    };
    let command = Command {
        container: "main",
        arguments: &["psql"],
        stdin,
    };
    let error = api.exec(&Key::new("home", "db"), command).await;
    (has_started.load(SeqCst), with_causes(&error.unwrap_err()))
}

#[tokio::test]
async fn a_command_with_input_does_not_start_where_its_exit_code_would_be_lost() {
    let (has_started, error) = on_an_old_server(b"DROP TABLE a;").await;
    assert!(!has_started);
    assert!(error.contains("Kubernetes 1.30"), "{error}");
}

#[tokio::test]
async fn a_command_without_input_starts_there() {
    assert!(on_an_old_server(b"").await.0);
}
