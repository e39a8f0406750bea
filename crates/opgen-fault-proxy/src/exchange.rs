//! One request and its reply, on their way through the proxy.

use std::{
    future::pending,
    sync::{Arc, atomic::Ordering},
};

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Request, header};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::sleep};

use super::{
    fault::{Call, Fault, Verb},
    injected::{Connection, Fate, Injected},
};

type Response = http::Response<UnsyncBoxBody<Bytes, kube::Error>>;

#[derive(Clone)]
pub(super) struct Exchange {
    /// It has no credentials but those of the request.
    pub server: kube::Client,
    pub injected: Arc<Injected>,
    pub connection: Arc<Connection>,
}

impl Exchange {
    /// An error closes the connection.
    pub async fn answer(self, request: Request<Incoming>) -> Result<Response> {
        let call = Call::of(request.method(), request.uri());
        self.connection.begin(&call);
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::HOST);
        let request = Request::from_parts(head, body.collect().await?.to_bytes().into());
        match self.injected.fault_for(&call) {
            Some(Fault::HalfOpen) => {
                self.connection.end(Fate::Silent);
                pending().await
            }
            Some(Fault::Cut) => bail!("cut"),
            Some(Fault::LoseReply) => {
                self.server.send(request).await?;
                self.injected.kill_if_due();
                bail!("lost")
            }
            Some(Fault::Status(code)) => reply(code, &status(code)),
            Some(Fault::Expire) if call.verb == Verb::Watch => {
                reply(200, &json!({"type": "ERROR", "object": status(410)}))
            }
            _ if call.verb == Verb::Watch => self.watch(call, request).await,
            fault if call.verb == Verb::Write => self.write(call, request, fault).await,
            fault => {
                self.injected.stall(&call).await;
                let response = self.server.send(request).await?;
                delay(fault).await;
                Ok(response.map(BodyExt::boxed_unsync))
            }
        }
    }

    /// A write that was held back reaches the server even if its client has given up.
    async fn write(
        self,
        call: Call,
        request: Request<Body>,
        fault: Option<Fault>,
    ) -> Result<Response> {
        let (client, response) = oneshot::channel();
        tokio::spawn(async move {
            self.injected.stall(&call).await;
            delay(fault).await;
            let response = self.server.send(request).await;
            let has_landed = response
                .as_ref()
                .is_ok_and(|response| response.status().is_success());
            if client.send(response).is_err() && has_landed && fault.is_some() {
                self.injected.late_writes.fetch_add(1, Ordering::Relaxed);
            }
        });
        Ok(response.await??.map(BodyExt::boxed_unsync))
    }

    /// A stalled watch opens as usual, and then holds back its events and its end.
    async fn watch(self, call: Call, request: Request<Body>) -> Result<Response> {
        let (head, body) = self.server.send(request).await?.into_parts();
        let frames = stream::unfold(
            (self, call, BodyStream::new(body)),
            |(this, call, mut frames)| async {
                let frame = frames.next().await;
                this.injected.stall(&call).await;
                delay(this.injected.fault_for(&call)).await;
                if frame.is_none() {
                    *this.connection.watching.lock() = None;
                }
                Some((frame?, (this, call, frames)))
            },
        );
        let body = StreamBody::new(frames).boxed_unsync();
        Ok(Response::from_parts(head, body))
    }
}

async fn delay(fault: Option<Fault>) {
    if let Some(Fault::Delay(delay)) = fault {
        sleep(delay).await;
    }
}

fn status(code: u16) -> Value {
    let message = format!("an injected {code}");
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message})
}

fn reply(code: u16, body: &Value) -> Result<Response> {
    let body = Full::from(format!("{body}\n")).map_err(|never| match never {});
    let response = http::Response::builder().status(code);
    let response = response.header(header::CONTENT_TYPE, "application/json");
    Ok(response.body(body.boxed_unsync())?)
}
