//! kube's client, blocking and on plain JSON. It cannot be used on a thread that runs async code.

use std::time::Duration;

use anyhow::Result;
use kube::Client;
pub(super) use opgen_runtime::offline::text;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use super::Kubectl;

pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(super) const APPLY_PATCH: &str = "application/apply-patch+yaml";
const JSON: &str = "application/json";

pub(super) struct Api {
    client: Client,
    runtime: Runtime,
}

impl Api {
    pub fn connect(user: &Kubectl) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let mut config = user.client_config()?;
        config.connect_timeout = Some(Duration::from_secs(5));
        config.read_timeout = Some(Duration::from_secs(60));
        config.default_retry = false;
        let client = runtime.block_on(async { opgen_runtime::offline::connect(config) })?;
        Ok(Self { client, runtime })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Null if there is none.
    pub fn get(&self, path: &str) -> kube::Result<Value> {
        or_null(self.send("GET", path, JSON, String::new()))
    }

    pub fn create(&self, path: &str, object: &Value) -> kube::Result<Value> {
        self.send("POST", path, JSON, object.to_string())
    }

    pub fn patch(&self, path: &str, content_type: &str, patch: &Value) -> kube::Result<Value> {
        self.send("PATCH", path, content_type, patch.to_string())
    }

    /// In the background, as kubectl does. The default would orphan the pods of a Job.
    pub fn delete(&self, path: &str) -> kube::Result<Value> {
        let path = format!("{path}?propagationPolicy=Background");
        or_null(self.send("DELETE", &path, JSON, String::new()))
    }

    fn send(&self, method: &str, path: &str, type_: &str, body: String) -> kube::Result<Value> {
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("Content-Type", type_).body(body.into());
        let request = request.map_err(kube::Error::HttpError)?;
        self.runtime.block_on(self.client.request(request))
    }
}

fn or_null(answer: kube::Result<Value>) -> kube::Result<Value> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(Value::Null),
        answer => answer,
    }
}

/// Empty unless it is a list.
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
