//! Requests to the user's cluster, with errors that name it and a cure.

use std::{path::Path, time::Duration};

use kube::{Client, core::Status};
use opgen_common::kubeconfig::find_cluster;
use opgen_control_plane::client::{BlockingClient, JSON, JSON_PATCH, MERGE_PATCH};
use serde_json::Value;

use crate::{
    diagnostic::{Context, Error, Result},
    formats::json::list,
};

const CURE: &str = "check that the cluster is running, and that `kubectl config current-context` names the right one";
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// What the server said to a request that reached it.
type Answer<T> = Result<T, Box<Status>>;

pub struct ApiClient {
    client: BlockingClient,
    /// Its context and address, for messages.
    pub place: String,
}

impl ApiClient {
    /// Uses the user's kubeconfig unless `file` names one, and its current context unless `context` does.
    pub fn connect(file: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let cure = "set KUBECONFIG, or choose a context with `kubectl config use-context`";
        let found = find_cluster(file, context);
        let (config, context) = found.context_and_cure("found no cluster", cure)?;
        let place = format!("context {context} ({})", config.cluster_url);
        let client = BlockingClient::connect(config, READ_TIMEOUT);
        let client = client.context_and_cure(format!("cannot use {place}"), CURE)?;
        Ok(Self { client, place })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Runs async work on the client.
    pub fn block_on<T>(&self, work: impl AsyncFnOnce(&Client) -> T) -> T {
        self.client.block_on(work)
    }

    /// Sends one request through kube's typed client.
    pub(super) fn call<T>(
        &self,
        request: impl AsyncFn(&Client) -> kube::Result<T>,
    ) -> Result<Answer<T>> {
        self.answer_in(self.client.call(request))
    }

    pub(super) fn refused(&self, refusal: &Status) -> Error {
        let cure = "check that this is the right context, and that its user may do this";
        Error::new(format!("{} refuses: {}", self.place, refusal.message), cure)
    }

    /// Returns `None` for a 404.
    pub fn text(&self, method: &str, path: &str, body: &Value) -> Result<Option<String>> {
        self.ask(method, path, body)?
            .map_err(|refusal| self.refused(&refusal))
    }

    /// Like [`Self::send`], for a request that the server may well refuse.
    pub fn offer(&self, method: &str, path: &str, body: &Value) -> Result<Result<Value, String>> {
        match self.ask(method, path, body)? {
            Ok(text) => parse(path, text).map(Ok),
            Err(refusal) => Ok(Err(refusal.message)),
        }
    }

    fn ask(&self, method: &str, path: &str, body: &Value) -> Result<Answer<Option<String>>> {
        let content_type = match (method, body) {
            ("PATCH", Value::Array(_)) => JSON_PATCH,
            ("PATCH", _) => MERGE_PATCH,
            _ => JSON,
        };
        match self.client.send(method, path, content_type, body) {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Ok(None)),
            Err(kube::Error::HttpError(error)) => Err(Error::new(
                format!("cannot ask for {path}: {error}"),
                "check the names given",
            )),
            result => self.answer_in(result.map(Some)),
        }
    }

    /// Tells the server's own answer from a failure to get one.
    fn answer_in<T>(&self, result: kube::Result<T>) -> Result<Answer<T>> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(kube::Error::Api(status)) if status.code == 429 => Err(Error::new(
                format!("{} keeps answering 429, too many requests", self.place),
                "the API server is overloaded; try again later",
            )),
            Err(kube::Error::Api(status)) => Ok(Err(status)),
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
        match self.block_on(async |client| client.request_text(request).await) {
            Err(kube::Error::Api(status))
                if status.code == 503 && status.reason != "ServiceUnavailable" =>
            {
                Some(status.message.replace('\n', "; "))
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
        let mut endpoints = slices.iter().flat_map(|slice| list(&slice["endpoints"]));
        Ok(endpoints.any(|endpoint| endpoint["conditions"]["ready"] != false))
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
            .and_then(|kind| kind.strip_suffix("List"))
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
