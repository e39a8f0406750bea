//! Requests to the API server, on untyped objects.

use std::sync::Arc;

use kube::{
    Client,
    api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions},
    core::{Request, request},
};
use serde_json::Value;

use crate::{
    error::Error,
    kind::Kind,
    object::{Key, Object},
};

type Built = Result<http::Request<Vec<u8>>, request::Error>;

#[derive(Clone)]
pub(crate) struct Api {
    pub client: Client,
    /// The operator's name: its field manager, and the value of its label.
    pub operator: &'static str,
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
    /// Unlike a POST, it works under a role that is limited to that name.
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
        created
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
        let params = PatchParams {
            field_manager: Some(self.operator.to_owned()),
            ..PatchParams::default()
        };
        let (collection, name) = (collection(kind, &target.key), &target.key.name);
        let patch = Patch::Merge(&patch);
        self.object(match subresource {
            Some(subresource) => collection.patch_subresource(subresource, name, &params, &patch),
            None => collection.patch(name, &params, &patch),
        })
        .await
    }

    /// Deletes `target`, and never a new object of its name. That it is already gone is no error.
    pub async fn delete(&self, kind: &Kind, target: &Object) -> kube::Result<()> {
        let params = DeleteParams::background().preconditions(Preconditions {
            uid: Some(target.uid.to_string()),
            resource_version: None,
        });
        let request = collection(kind, &target.key).delete(&target.key.name, &params);
        match self.text(request).await {
            Err(error) if !is_outdated(&error) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn post(&self, path: &str, body: &Value) -> kube::Result<Value> {
        let body = body.to_string().into_bytes();
        self.value(Request::new(path).create(&PostParams::default(), body))
            .await
    }

    async fn object(&self, request: Built) -> kube::Result<Arc<Object>> {
        let object = Object::parse(&self.text(request).await?, self.operator);
        object.map(Arc::new).map_err(kube::Error::SerdeError)
    }

    pub async fn value(&self, request: Built) -> kube::Result<Value> {
        serde_json::from_str(&self.text(request).await?).map_err(kube::Error::SerdeError)
    }

    // kube's typed requests log the whole body when it does not parse, and it may be a Secret.
    async fn text(&self, request: Built) -> kube::Result<String> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        self.client.request_text(request).await
    }
}

fn collection(kind: &Kind, key: &Key) -> Request {
    Request::new(kind.collection_path(&key.namespace))
}

pub(crate) fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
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

pub(crate) fn stale_if_outdated(error: kube::Error) -> Error {
    if is_outdated(&error) {
        Error::stale("it has changed or gone")
    } else {
        error.into()
    }
}
