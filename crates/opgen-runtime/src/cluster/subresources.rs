//! Requests for a scale, an eviction, a token and a log.

use std::{pin::pin, sync::Arc};

use futures::AsyncReadExt;
use kube::api::{DeleteParams, EvictParams, LogParams, PostParams, Preconditions};
use serde_json::Value;
use tokio::time::timeout;

use super::api::{Api, READ_TIMEOUT, code, collection, no_answer};
use crate::{
    model::{
        kind::Kind,
        object::{Key, Object},
    },
    system::debug_switches::scaled,
};

/// Marks a request for which 429 is an answer, and no reason to send it again.
#[derive(Clone)]
pub(crate) struct SentOnce;

impl Api {
    /// It has the uid and the version of its object.
    pub async fn get_scale(&self, kind: &Kind, key: &Key) -> kube::Result<Option<Arc<Object>>> {
        let request = collection(kind, key).get_subresource("scale", &key.name);
        match self.object(request).await {
            // A kind without that subresource gets a 404 that names no object.
            Err(kube::Error::Api(status))
                if status.code == 404
                    && status
                        .details
                        .as_ref()
                        .is_some_and(|details| !details.name.is_empty()) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// False if a disruption budget forbids it now. Fails with 404 or 409 if that pod has gone.
    pub async fn evict(&self, kind: &Kind, key: &Key, only: Preconditions) -> kube::Result<bool> {
        let params = EvictParams {
            delete_options: Some(DeleteParams::default().preconditions(only)),
            ..EvictParams::default()
        };
        let mut request = collection(kind, key).evict(&key.name, &params);
        if let Ok(request) = &mut request {
            request.extensions_mut().insert(SentOnce);
        }
        match self.text(request).await {
            Err(error) if code(&error) == Some(429) && is_about_a_budget(&error) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    pub async fn request_token(&self, kind: &Kind, key: &Key, body: Value) -> kube::Result<Value> {
        let params = PostParams::default();
        let body = body.to_string().into_bytes();
        let request = collection(kind, key).create_subresource("token", &key.name, &params, body);
        self.value(request).await
    }

    /// As bytes, since `limit_bytes` may cut a character in two.
    pub async fn log(&self, kind: &Kind, key: &Key, params: &LogParams) -> kube::Result<Vec<u8>> {
        let request = collection(kind, key).logs(&key.name, params);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let reading = async {
            let mut stream = pin!(self.client.request_stream(request).await?);
            let mut log = Vec::new();
            let read = stream.read_to_end(&mut log).await;
            read.map(|_| log).map_err(kube::Error::ReadEvents)
        };
        let limit = scaled(READ_TIMEOUT);
        timeout(limit, reading)
            .await
            .map_err(|_| no_answer(limit))?
    }
}

fn is_about_a_budget(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.message.contains("disruption budget"))
}
