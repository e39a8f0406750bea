//! What the unit tests share.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use crate::{
    cluster::{api::Api, caches::Caches, connection_pool::ConnectionPool},
    engine::{Connection, Live},
    model::object::Object,
    reconcile::{caller::Environment, settings::OperatorSettings},
};

pub const OPERATOR: &str = "shop";

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// As [`OPERATOR`] reads it from the API server.
pub fn object(json: Value) -> Arc<Object> {
    Arc::new(Object::parse(&json.to_string(), OPERATOR).unwrap())
}

/// An object in the namespace `home`, whose uid is `NAME-uid`, with `metadata` merged into its own.
pub fn named(name: &str, metadata: Value) -> Arc<Object> {
    let uid = format!("{name}-uid");
    let mut own = json!({"namespace": "home", "name": name, "uid": uid, "resourceVersion": "1"});
    json_patch::merge(&mut own, &metadata);
    object(json!({"metadata": own}))
}

pub fn controller_reference(api_version: &str, kind: &str, name: &str, uid: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true})
}

pub fn refusal(code: u16, details: Value) -> kube::Error {
    let status = json!({"code": code, "message": "no", "details": details});
    kube::Error::Api(serde_json::from_value(status).unwrap())
}

/// A client whose requests are never answered. It needs a tokio runtime.
pub fn silent_api() -> Api {
    let never_answer =
        |_| std::future::pending::<Result<http::Response<kube::client::Body>, tower::BoxError>>();
    let config = kube::Config::new("http://cluster.invalid".parse().unwrap());
    Api {
        client: kube::Client::new(tower::service_fn(never_answer), "home"),
        connections: Arc::new(ConnectionPool::new(config).unwrap()),
        operator: OPERATOR,
        metrics: Arc::default(),
    }
}

/// The environment of a task or a webhook that sends no request. It needs a tokio runtime.
pub fn environment() -> Environment {
    let caches = Caches::new(OPERATOR, Default::default());
    let connection = Connection::new(silent_api(), silent_api(), caches);
    Environment {
        operator: Arc::new(OperatorSettings {
            name: OPERATOR,
            identity: String::new(),
            install: String::new(),
            namespace: String::new(),
            states: Default::default(),
            read_at_start_up: Default::default(),
            reconcile_timeout: seconds(1),
            resync_period: None,
            selector_labels: Vec::new(),
        }),
        cluster: Arc::new(Live::ownerless(
            connection.into(),
            Arc::default(),
            Arc::default(),
            false,
        )),
        access: Default::default(),
        states: Vec::new(),
        views: Vec::new(),
    }
}
