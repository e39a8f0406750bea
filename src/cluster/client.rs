//! kube's client, blocking and on plain JSON.

use std::{path::Path, thread::sleep, time::Duration};

use kube::Client;
use opgen_runtime::offline::{connect, find_cluster};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::{
    diagnostic::{Context, Error, Result},
    formats::json::list,
};

const CURE: &str = "check that the cluster is running, and that `kubectl config current-context` names the right one";

/// After each 429 in a row. The server has then done nothing, so any request can be sent again.
const PAUSES: [u64; 8] = [100, 200, 400, 800, 1600, 3200, 6400, 12800];

pub struct ApiClient {
    runtime: Runtime,
    client: Client,
    /// Its context and address, for messages.
    pub place: String,
}

impl ApiClient {
    /// With the user's kubeconfig unless `file` names one, and its current context unless `context` does.
    pub fn connect(file: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .or_bug()?;
        let cure = "set KUBECONFIG, or choose a context with `kubectl config use-context`";
        let found = find_cluster(file, context);
        let (mut config, context) = found.context_and_cure("found no cluster", cure)?;
        config.connect_timeout = Some(Duration::from_secs(5));
        config.read_timeout = Some(Duration::from_secs(30));
        config.default_retry = false;
        let place = format!("context {context} ({})", config.cluster_url);
        let client = runtime.block_on(async { connect(config) });
        let client = client.context_and_cure(format!("cannot use {place}"), CURE)?;
        Ok(Self {
            runtime,
            client,
            place,
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// For work that is async.
    pub fn block_on<T>(&self, work: impl AsyncFnOnce(&Client) -> T) -> T {
        self.runtime.block_on(work(&self.client))
    }

    /// `None` for a 404.
    pub fn text(&self, method: &str, path: &str, body: &Value) -> Result<Option<String>> {
        self.ask(method, path, body)?.map_err(|refusal| {
            let cure = "check that this is the right context, and that its user may do this";
            Error::new(format!("{} refuses: {refusal}", self.place), cure)
        })
    }

    /// Like [`Self::send`], for a request that the server may well refuse.
    pub fn offer(&self, method: &str, path: &str, body: &Value) -> Result<Result<Value, String>> {
        match self.ask(method, path, body)? {
            Ok(text) => parse(path, text).map(Ok),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    fn ask(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<Result<Option<String>, String>> {
        let content_type = match (method, body) {
            ("PATCH", Value::Array(_)) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let send = || {
            let request = http::Request::builder().method(method).uri(path);
            let request = request
                .header("Content-Type", content_type)
                .body(body.clone());
            let request = request
                .context_and_cure(format!("cannot ask for {path}"), "check the names given")?;
            Ok(self.runtime.block_on(self.client.request_text(request)))
        };
        let (mut answer, mut pauses) = (send()?, PAUSES.into_iter());
        while matches!(&answer, Err(kube::Error::Api(status)) if status.code == 429) {
            let pause = pauses.next().ok_or_else(|| {
                let cause = format!("{} keeps answering 429, too many requests", self.place);
                Error::new(cause, "the API server is overloaded; try again later")
            })?;
            sleep(Duration::from_millis(pause));
            answer = send()?;
        }
        match answer {
            Ok(text) => Ok(Ok(Some(text))),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Ok(None)),
            Err(kube::Error::Api(status)) => Ok(Err(status.message)),
            Err(error) => Err(Error::new(
                format!("cannot reach {}: {error}", self.place),
                CURE,
            )),
        }
    }

    /// Null for a 404.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        parse(path, self.text(method, path, body)?)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, &Value::Null)
    }

    /// What a pod behind the API server's proxy says, if it answers 503 itself.
    pub fn unavailable_because(&self, path: &str) -> Option<String> {
        let request = http::Request::get(path).body(Vec::new()).ok()?;
        match self.runtime.block_on(self.client.request_text(request)) {
            Err(kube::Error::Api(it)) if it.code == 503 && it.reason != "ServiceUnavailable" => {
                Some(it.message.replace('\n', "; "))
            }
            _ => None,
        }
    }

    /// Whether a Service has a pod to send requests to.
    pub fn has_endpoint(&self, namespace: &str, service: &str) -> Result<bool> {
        let selector = format!("labelSelector=kubernetes.io/service-name%3D{service}");
        let path =
            format!("/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?{selector}");
        let slices = self.list(&path)?;
        let mut endpoints = slices.iter().flat_map(|it| list(&it["endpoints"]));
        Ok(endpoints.any(|it| it["conditions"]["ready"] != false))
    }

    /// Null if there is none.
    pub fn crd(&self, name: &str) -> Result<Value> {
        self.get(&format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
        ))
    }

    /// The items of a collection, each with its kind and version, which built-in lists leave out.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut list = self.get(path)?;
        let kind = list["kind"]
            .as_str()
            .and_then(|it| it.strip_suffix("List"))
            .map(Value::from);
        let version = list["apiVersion"].clone();
        let items = list.get_mut("items").and_then(Value::as_array_mut);
        let mut items = items.map(std::mem::take).unwrap_or_default();
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("kind")
                .or_insert(kind.clone().unwrap_or_default());
            item.entry("apiVersion").or_insert(version.clone());
        }
        Ok(items)
    }
}

fn parse(path: &str, text: Option<String>) -> Result<Value> {
    serde_json::from_str(text.as_deref().unwrap_or("null")).context(format!("cannot read {path}"))
}
