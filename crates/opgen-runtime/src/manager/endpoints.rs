//! What `/healthz`, `/readyz` and `/metrics` say, whichever server says it.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use http::{Response, StatusCode, Uri};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::assembly::Manager;
use crate::{
    engine::{ControllerLoop, Controllers},
    system::http::{respond, text},
    telemetry::{
        health::Health,
        metrics::{self, Metrics},
    },
};

const DROP_SERIES_EVERY: Duration = Duration::from_secs(60);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The controllers of each operator in this process. The author's metrics are statics, so all share them.
static OPERATORS: Mutex<Vec<Weak<Controllers>>> = Mutex::new(Vec::new());

/// The health and the metrics of a started operator, to mount in a server of your own. It is cheap to clone.
///
/// ```
/// use http::{Response, Uri};
/// use opgen_runtime::Endpoints;
///
/// fn route(endpoints: &Endpoints, uri: &Uri) -> Response<String> {
///     match uri.path() {
///         "/" => Response::new("hello".to_owned()),
///         _ => endpoints.respond(uri),
///     }
/// }
/// ```
///
/// It checks no token, so your server decides who may read the metrics.
#[derive(Clone)]
pub struct Endpoints {
    health: Arc<Health>,
    metrics: Arc<Metrics>,
    /// They are held weakly, so that a server that outlives the operator does not keep its caches.
    loops: Arc<[Weak<ControllerLoop>]>,
}

impl Endpoints {
    pub(super) fn of(manager: &Manager) -> Self {
        Self {
            health: manager.health.clone(),
            metrics: manager.api.metrics.clone(),
            loops: manager.loops.iter().map(Arc::downgrade).collect(),
        }
    }

    /// Answers a request for `/healthz`, `/readyz` or `/metrics` as the operator's own servers do. Any other
    /// path gets a 404. Once the operator has stopped, both probes fail.
    pub fn respond(&self, uri: &Uri) -> Response<String> {
        let problems = match uri.path() {
            "/healthz" => Vec::from_iter(self.health.last_word()),
            "/readyz" if uri.query() == Some("only=webhooks") => self.health.routing_problems(),
            "/readyz" => self.problems(),
            "/metrics" => return self.metrics_page(),
            _ => return text(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics"),
        };
        if problems.is_empty() {
            text(StatusCode::OK, "ok")
        } else {
            text(StatusCode::SERVICE_UNAVAILABLE, &problems.join("\n"))
        }
    }

    /// What keeps the operator from being ready, as `/readyz` lists it. It is ready if there is nothing.
    pub fn problems(&self) -> Vec<String> {
        self.health.problems()
    }

    fn metrics_page(&self) -> Response<String> {
        for controller in self.loops.iter().filter_map(Weak::upgrade) {
            controller.measure();
        }
        drop_series_of_lost_objects();
        match self.metrics.render() {
            Ok(page) => respond(StatusCode::OK, OPEN_METRICS, page),
            Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
        }
    }
}

/// Drops the author's series about objects that have gone, which would pile up if nobody scraped.
pub(super) fn keep_dropping_series(
    controllers: &Arc<Controllers>,
) -> impl Future<Output = ()> + use<> {
    let mut operators = OPERATORS.lock();
    operators.retain(|operator| operator.strong_count() > 0);
    operators.push(Arc::downgrade(controllers));
    async {
        loop {
            sleep(DROP_SERIES_EVERY).await;
            drop_series_of_lost_objects();
        }
    }
}

/// An object has gone if some operator reconciles its kind, and none of those has it.
fn drop_series_of_lost_objects() {
    let operators = Vec::from_iter(OPERATORS.lock().iter().filter_map(Weak::upgrade));
    metrics::drop_lost_objects(|kind, key| {
        let answers = operators
            .iter()
            .filter_map(|controllers| controllers.have_lost(kind, key));
        answers.reduce(|all, next| all && next).unwrap_or(false)
    });
}
