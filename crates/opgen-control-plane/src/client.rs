//! kube's client, blocking and on plain JSON. It cannot be used on a thread that runs async code.

use std::{thread::sleep, time::Duration};

use anyhow::Result;
use http::{HeaderValue, Request, header::USER_AGENT};
use kube::{Client, Config};
use opgen_common::kubeconfig::connect;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

pub const JSON: &str = "application/json";
pub const JSON_PATCH: &str = "application/json-patch+json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const APPLY_PATCH: &str = "application/apply-patch+yaml";

/// The server records this as the manager of what this client writes. No operator can have the name, as it has
/// a dot.
pub const FIELD_MANAGER: &str = "opgen.client";

/// How many milliseconds to pause after each 429 in a row.
const PAUSES: [u64; 8] = [100, 200, 400, 800, 1600, 3200, 6400, 12800];

pub struct BlockingClient {
    client: Client,
    runtime: Runtime,
}

impl BlockingClient {
    /// A request fails when the server has been silent for `read_timeout`.
    pub fn connect(mut config: Config, read_timeout: Duration) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        config.connect_timeout = Some(Duration::from_secs(5));
        config.read_timeout = Some(read_timeout);
        config.default_retry = false;
        config
            .headers
            .push((USER_AGENT, HeaderValue::from_static(FIELD_MANAGER)));
        let client = runtime.block_on(async { connect(config) })?;
        Ok(Self { client, runtime })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Runs async work on the client, once.
    pub fn block_on<T>(&self, work: impl AsyncFnOnce(&Client) -> T) -> T {
        self.runtime.block_on(work(&self.client))
    }

    /// Sends one request, and again after a 429. The server has then done nothing, so that is safe for any.
    pub fn call<T>(&self, request: impl AsyncFn(&Client) -> kube::Result<T>) -> kube::Result<T> {
        for pause in PAUSES {
            match self.block_on(&request) {
                Err(kube::Error::Api(status)) if status.code == 429 => {
                    sleep(Duration::from_millis(pause));
                }
                answer => return answer,
            }
        }
        self.block_on(&request)
    }

    /// Returns the text of the answer. A null `body` is not sent.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> kube::Result<String> {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        self.call(async |client| {
            let request = Request::builder().method(method).uri(path);
            let request = request
                .header("Content-Type", content_type)
                .body(body.clone().into());
            client
                .request_text(request.map_err(kube::Error::HttpError)?)
                .await
        })
    }

    /// Returns null if there is nothing at `path`.
    pub(crate) fn get(&self, path: &str) -> kube::Result<Value> {
        null_if_missing(self.exchange("GET", path, JSON, &Value::Null))
    }

    pub(crate) fn create(&self, path: &str, object: &Value) -> kube::Result<Value> {
        self.exchange("POST", path, JSON, object)
    }

    pub(crate) fn patch(
        &self,
        path: &str,
        content_type: &str,
        patch: &Value,
    ) -> kube::Result<Value> {
        self.exchange("PATCH", path, content_type, patch)
    }

    /// Deletes in the background, as kubectl does. The server's default would orphan the pods of a Job.
    pub(crate) fn delete(&self, path: &str) -> kube::Result<Value> {
        let path = format!("{path}?propagationPolicy=Background");
        null_if_missing(self.exchange("DELETE", &path, JSON, &Value::Null))
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> kube::Result<Value> {
        let answer = self.send(method, path, content_type, body)?;
        serde_json::from_str(&answer).map_err(kube::Error::SerdeError)
    }
}

fn null_if_missing(answer: kube::Result<Value>) -> kube::Result<Value> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Value::Null),
        answer => answer,
    }
}
