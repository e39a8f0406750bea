//! Requests to the API server, on untyped objects.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::AsyncBufRead;
use http::{HeaderValue, header};
use kube::{
    Client,
    api::{
        DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
        WatchParams,
    },
    core::{ListMeta, Request, Status, request},
};
use opgen_common::causes::with_causes;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::time::timeout;

use super::{connection_pool::ConnectionPool, selection::Keeps};
use crate::{
    model::{
        error::Error,
        kind::Kind,
        object::{Key, Object, received::Received},
    },
    system::debug_switches::scaled,
    telemetry::metrics::Metrics,
};

pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// The API server gives up on a write after 34 s, admission webhooks included.
const WRITE_TIMEOUT: Duration = Duration::from_secs(35);
const PAGE_SIZE: u32 = 500;
/// Metadata can have kubectl's copy of the whole object, of up to 256 KiB.
const METADATA_PAGE_SIZE: u32 = 100;

type Built = Result<http::Request<Vec<u8>>, request::Error>;

#[derive(Deserialize)]
struct Page<Item> {
    #[serde(default)]
    metadata: ListMeta,
    items: Option<Vec<Item>>,
}

/// Of an object's metadata, only what tells one version from another.
#[derive(Deserialize)]
struct Versioned {
    metadata: NameAndVersion,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NameAndVersion {
    #[serde(default)]
    namespace: String,
    name: String,
    resource_version: String,
}

#[derive(Clone)]
pub(crate) struct Api {
    pub client: Client,
    pub connections: Arc<ConnectionPool>,
    /// The operator's name: its field manager, and the value of its label.
    pub operator: &'static str,
    pub metrics: Arc<Metrics>,
}

impl Api {
    pub async fn get(&self, kind: &Kind, key: &Key) -> kube::Result<Option<Arc<Object>>> {
        let request = collection(kind, key).get(&key.name, &GetParams::default());
        match self.object(request).await {
            Err(error) if code(&error) == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The object with its `managedFields`, which [`Object`] drops.
    pub async fn get_with_managed_fields(&self, kind: &Kind, key: &Key) -> kube::Result<Value> {
        let request = collection(kind, key).get(&key.name, &GetParams::default());
        self.value(request).await
    }

    /// Gives `take` the server's current objects, a page at a time, and returns their version. For a
    /// cache that keeps nothing, the first object is enough to learn that.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        mut params: ListParams,
        keeps: Keeps,
        page_timeout: Duration,
        mut take: impl FnMut(Vec<Arc<Object>>),
    ) -> kube::Result<String> {
        let collection = Request::new(kind.collection_path(namespace));
        params.limit = Some(match keeps {
            Keeps::Everything => PAGE_SIZE,
            Keeps::Metadata => METADATA_PAGE_SIZE,
            Keeps::Nothing => 1,
        });
        loop {
            let request = match keeps {
                Keeps::Everything => collection.list(&params),
                Keeps::Metadata | Keeps::Nothing => collection.list_metadata(&params),
            };
            let page: Page<Received> = self.page(page_timeout, request).await?;
            let objects = page.items.into_iter().flatten();
            take(
                objects
                    .map(|object| object.seen_by(self.operator).into())
                    .collect(),
            );
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() || keeps == Keeps::Nothing {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Gives `take` the name and version of each of the server's current objects, a page at a time,
    /// and returns the version of the list. `None` if `take` has stopped it by returning false.
    pub async fn list_versions(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        params: ListParams,
        page_timeout: Duration,
        mut take: impl FnMut(Vec<(Key, String)>) -> bool,
    ) -> kube::Result<Option<String>> {
        let collection = Request::new(kind.collection_path(namespace));
        let mut params = params.limit(PAGE_SIZE);
        loop {
            let request = collection.list_metadata(&params);
            let page: Page<Versioned> = self.page(page_timeout, request).await?;
            let versions = page.items.into_iter().flatten().map(|item| item.metadata);
            let versions = versions.map(|metadata| {
                (
                    Key::new(&metadata.namespace, &metadata.name),
                    metadata.resource_version,
                )
            });
            if !take(versions.collect()) {
                return Ok(None);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Some(page.metadata.resource_version.unwrap_or_default()));
            }
        }
    }

    async fn page<Item: DeserializeOwned>(
        &self,
        limit: Duration,
        request: Built,
    ) -> kube::Result<Page<Item>> {
        let text = self.text_within(limit, request).await?;
        serde_json::from_str(&text).map_err(kube::Error::SerdeError)
    }

    /// The objects of [`list`](Self::list), all at once.
    pub async fn list_all(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        params: ListParams,
        keeps: Keeps,
    ) -> kube::Result<Vec<Arc<Object>>> {
        let limit = scaled(READ_TIMEOUT);
        let mut all = Vec::new();
        let take = |page| all.extend(page);
        self.list(kind, namespace, params, keeps, limit, take)
            .await?;
        Ok(all)
    }

    /// The lines of a watch, if it opens within `limit`.
    pub async fn watch(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        params: &WatchParams,
        keeps: Keeps,
        version: &str,
        limit: Duration,
    ) -> kube::Result<impl AsyncBufRead + use<>> {
        let collection = Request::new(kind.collection_path(namespace));
        let request = match keeps {
            Keeps::Everything => collection.watch(params, version),
            Keeps::Metadata | Keeps::Nothing => collection.watch_metadata(params, version),
        };
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        // With kube's `gzip` feature, only the first event of a compressed watch would be decoded.
        let plain = HeaderValue::from_static("identity");
        request.headers_mut().insert(header::ACCEPT_ENCODING, plain);
        let opened = timeout(limit, self.client.request_stream(request)).await;
        opened.map_err(|_| no_answer(limit))?
    }

    pub async fn apply(&self, kind: &Kind, key: &Key, body: &Value) -> kube::Result<Arc<Object>> {
        // An apply refuses unknown fields anyway. Looking for repeated ones, which a `Value` cannot
        // have, would make the server parse the body a second time.
        let params = PatchParams::apply(self.operator)
            .force()
            .validation_ignore();
        let request = collection(kind, key).patch(&key.name, &params, &Patch::Apply(body));
        self.object(request).await
    }

    /// An apply that fails with 409 if the object exists: it names a version that no object has.
    /// Unlike a POST, it works under a role that is limited to that name, and makes us the manager
    /// of the fields. A server that will not have it, as some aggregated ones, gets the POST.
    pub async fn create(
        &self,
        kind: &Kind,
        key: &Key,
        body: &mut Value,
    ) -> kube::Result<Arc<Object>> {
        body["metadata"]["resourceVersion"] = "1".into();
        let created = self.apply(kind, key, body).await;
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.remove("resourceVersion");
        }
        match created {
            Err(kube::Error::Api(refusal)) if refuses_to_create_by_apply(&refusal) => {
                let params = PostParams {
                    field_manager: Some(self.operator.to_owned()),
                    ..PostParams::default()
                };
                let body = body.to_string().into_bytes();
                self.object(collection(kind, key).create(&params, body))
                    .await
            }
            created => created,
        }
    }

    /// A dry run. The server validates and admits an object before it finds the name taken.
    pub async fn check_create(&self, kind: &Kind, key: &Key, body: &Value) -> kube::Result<()> {
        let params = PostParams {
            dry_run: true,
            field_manager: Some(self.operator.to_owned()),
        };
        let request = collection(kind, key).create(&params, body.to_string().into_bytes());
        match self.text(request).await {
            Err(error) if code(&error) != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// Merges `patch` into exactly this version of `target`, or fails with 404 or 409. A uid alone
    /// would not do: the server lets such a patch land on a new object of the same name.
    pub async fn merge(
        &self,
        kind: &Kind,
        target: &Object,
        subresource: Option<&str>,
        mut patch: Value,
    ) -> kube::Result<Arc<Object>> {
        patch["metadata"]["resourceVersion"] = (*target.resource_version).into();
        self.merge_into_any_version(kind, &target.key, subresource, &patch)
            .await
    }

    pub async fn merge_into_any_version(
        &self,
        kind: &Kind,
        key: &Key,
        subresource: Option<&str>,
        patch: &Value,
    ) -> kube::Result<Arc<Object>> {
        let params = self.patch_params();
        let collection = collection(kind, key);
        let name = &key.name;
        let patch = Patch::Merge(patch);
        self.object(match subresource {
            Some(subresource) => collection.patch_subresource(subresource, name, &params, &patch),
            None => collection.patch(name, &params, &patch),
        })
        .await
    }

    /// Sets the status of any version of `target` that has the same status. Fails with 422 on
    /// another, and on a new object of its name.
    pub async fn replace_status(
        &self,
        kind: &Kind,
        target: &Object,
        status: Value,
    ) -> kube::Result<Arc<Object>> {
        // The server compares text, so it gets its own spelling back.
        let fields: BTreeMap<String, Box<RawValue>> =
            target.decode().map_err(kube::Error::SerdeError)?;
        let uid = json!(*target.uid);
        let old = fields.get("status").map_or("null", |status| status.get());
        let operations = format!(
            r#"[{{"op": "test", "path": "/metadata/uid", "value": {uid}}},
                {{"op": "test", "path": "/status", "value": {old}}},
                {{"op": "add", "path": "/status", "value": {status}}}]"#
        );
        let name = &target.key.name;
        let params = self.patch_params();
        let request = collection(kind, &target.key).patch_subresource(
            "status",
            name,
            &params,
            &Patch::Merge(()),
        );
        self.object(request.map(|mut request| {
            let json_patch = HeaderValue::from_static("application/json-patch+json");
            request
                .headers_mut()
                .insert(header::CONTENT_TYPE, json_patch);
            request.map(|_| operations.into_bytes())
        }))
        .await
    }

    fn patch_params(&self) -> PatchParams {
        PatchParams {
            field_manager: Some(self.operator.to_owned()),
            ..PatchParams::default()
        }
    }

    /// Deletes exactly this version of `target`, or fails with 404 or 409.
    pub async fn delete(
        &self,
        kind: &Kind,
        target: &Object,
        params: DeleteParams,
    ) -> kube::Result<()> {
        let params = params.preconditions(Preconditions {
            uid: Some(target.uid.to_string()),
            resource_version: Some(target.resource_version.to_string()),
        });
        self.delete_with(kind, &target.key, &params).await
    }

    pub async fn delete_with(
        &self,
        kind: &Kind,
        key: &Key,
        params: &DeleteParams,
    ) -> kube::Result<()> {
        let request = collection(kind, key).delete(&key.name, params);
        self.text(request).await.map(drop)
    }

    pub async fn post<Answer: DeserializeOwned>(
        &self,
        path: &str,
        body: &Value,
    ) -> kube::Result<Answer> {
        let body = body.to_string().into_bytes();
        let request = Request::new(path).create(&PostParams::default(), body);
        serde_json::from_str(&self.text(request).await?).map_err(kube::Error::SerdeError)
    }

    pub async fn object(&self, request: Built) -> kube::Result<Arc<Object>> {
        let object = Object::parse(&self.text(request).await?, self.operator);
        object.map(Arc::new).map_err(kube::Error::SerdeError)
    }

    pub async fn value(&self, request: Built) -> kube::Result<Value> {
        serde_json::from_str(&self.text(request).await?).map_err(kube::Error::SerdeError)
    }

    pub(super) async fn text(&self, request: Built) -> kube::Result<String> {
        let is_read = request
            .as_ref()
            .is_ok_and(|request| request.method().is_safe());
        let limit = if is_read { READ_TIMEOUT } else { WRITE_TIMEOUT };
        self.text_within(scaled(limit), request).await
    }

    // kube's typed requests log the whole body when it does not parse, and it may be a Secret.
    async fn text_within(&self, limit: Duration, request: Built) -> kube::Result<String> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let answer = timeout(limit, self.client.request_text(request)).await;
        answer.map_err(|_| no_answer(limit))?
    }
}

pub(crate) fn no_answer(limit: Duration) -> kube::Error {
    let message = format!("the API server gave no answer in {limit:?}, or only asked us to wait");
    kube::Error::Service(message.into())
}

fn refuses_to_create_by_apply(refusal: &Status) -> bool {
    let names_the_version = refusal.message.to_lowercase().contains("resourceversion");
    match refusal.code {
        400 | 422 | 500 => names_the_version,
        404 => refusal
            .details
            .as_ref()
            .is_none_or(|details| details.kind != "namespaces"),
        _ => false,
    }
}

pub(crate) fn collection(kind: &Kind, key: &Key) -> Request {
    Request::new(kind.collection_path(key.namespace()))
}

pub(crate) fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

pub(super) fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::Service(cause) => with_causes(&**cause),
        _ => with_causes(error),
    }
}

/// Whether a write was refused because its target has changed, gone, or been replaced.
pub(crate) fn is_outdated(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else {
        return false;
    };
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    matches!(status.code, 404 | 409) || causes.any(|cause| cause.field == "metadata.uid")
}

/// Whether a request was refused because its kind has gone, or is about to.
pub(crate) fn is_unserved(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else {
        return false;
    };
    match status.code {
        404 => status
            .details
            .as_ref()
            .is_none_or(|details| details.name.is_empty()),
        _ => status
            .message
            .contains("custom resource definition is terminating"),
    }
}

pub(crate) fn stale_if_outdated(error: kube::Error) -> Error {
    if is_outdated(&error) {
        Error::outdated()
    } else {
        error.into()
    }
}
