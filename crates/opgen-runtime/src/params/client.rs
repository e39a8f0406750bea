//! The author's own `kube::Client`, which learns the Secrets that pass through it.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::BodyExt;
use kube::{Client, client::Body};
use opgen_common::json::{list, text};
use serde_json::Value;
use tower::service_fn;

use super::{
    needs::Needs,
    param::{Param, TaskParam},
};
use crate::{
    cluster::gate::{self, ResourcePath},
    model::error::Result,
    reconcile::{caller::Caller, session::Session},
    telemetry::redact::{Redactor, RedactorHandle},
};

/// For everything else. It grants nothing: add a [`Rule`](crate::Rule) for each call.
impl Param for Client {
    fn declare(_: &mut Needs) {}

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl TaskParam for Client {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let origin = Origin {
            client: caller.cluster().client(),
            redactor: caller.redactor().handle(),
            is_dry_run: gate::is_reviewing_dry_run(),
        };
        let namespace = origin.client.default_namespace().to_owned();
        let service = service_fn(move |request| origin.clone().send(request));
        Ok(Self::new(service, namespace))
    }
}

/// The reconcile, task or review that took the client.
///
/// A request counts both for that and for whichever is running when it is sent, because a client may be
/// moved into a spawned task, or kept in a `State` and used by others.
#[derive(Clone)]
struct Origin {
    client: Client,
    redactor: RedactorHandle,
    is_dry_run: bool,
}

impl Origin {
    async fn send(
        self,
        request: Request<Body>,
    ) -> kube::Result<Response<impl hyper::body::Body<Data = Bytes, Error = kube::Error>>> {
        let is_sensitive = holds_secrets(request.uri());
        let is_watch = is_watch(request.uri());
        let mut learner = Learner {
            redactors: [
                Some(self.redactor),
                Redactor::current().map(|redactor| redactor.handle()),
            ],
            unfinished_line: Vec::new(),
        };
        // A refusal may quote what was sent.
        if is_sensitive && let Some(body) = request.body().try_clone() {
            learner.learn(&body.collect_bytes().await?);
        }
        let mut response = if self.is_dry_run || gate::is_reviewing_dry_run() {
            gate::send_for_review(&self.client, request).await?
        } else {
            self.client.send(request).await?
        };
        if is_sensitive && !is_watch {
            let (head, body) = response.into_parts();
            let body = body.collect_bytes().await?;
            learner.learn(&body);
            response = Response::from_parts(head, body.into());
        }
        Ok(response.map(|body| {
            body.map_frame(move |frame| {
                if let Some(chunk) = frame.data_ref().filter(|_| is_sensitive && is_watch) {
                    learner.learn_events(chunk);
                }
                frame
            })
        }))
    }
}

fn holds_secrets(uri: &Uri) -> bool {
    ResourcePath::of(uri.path()).is_some_and(|path| {
        path.group.is_empty() && (path.plural == "secrets" || path.subresource == "token")
    })
}

fn is_watch(uri: &Uri) -> bool {
    let mut parameters = uri.query().unwrap_or_default().split('&');
    parameters.any(|parameter| parameter.starts_with("watch=") && parameter != "watch=false")
}

struct Learner {
    redactors: [Option<RedactorHandle>; 2],
    unfinished_line: Vec<u8>,
}

impl Learner {
    /// `json` is a Secret, a list of them, a watch event or a TokenRequest.
    fn learn(&self, json: &[u8]) {
        let Ok(body) = serde_json::from_slice::<Value>(json) else {
            return;
        };
        for mut redactor in self
            .redactors
            .iter()
            .flatten()
            .filter_map(RedactorHandle::get)
        {
            for secret in list(&body["items"]).iter().chain([&body, &body["object"]]) {
                redactor.learn_secret(secret);
            }
            redactor.learn_value(text(&body["status"]["token"]).as_bytes());
        }
    }

    /// A watch sends one event on each line, in chunks that may end anywhere.
    fn learn_events(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished_line.extend(piece);
            if piece.ends_with(b"\n") {
                self.learn(&self.unfinished_line);
                self.unfinished_line.clear();
            }
        }
    }
}
