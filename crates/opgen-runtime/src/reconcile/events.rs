//! Publishes Events about the object being reconciled. A failure to do so fails nothing.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, timeout};

use super::session::Session;
use crate::{
    decisions::{events::Event, summary::Summary},
    model::error::{Class, Error},
};

/// Publishes `event` unless it would repeat a recent one.
pub(crate) async fn publish(session: &Session, event: Event) {
    let is_admitted = session.record().memory.events.admit(&event, Instant::now());
    if is_admitted {
        send(session, event).await;
    }
}

/// Publishes an Event about a wait that has lasted long enough, or returns how much longer it must last.
pub(super) async fn note_wait(
    session: &Session,
    summary: &Summary,
    is_news: bool,
) -> Option<Duration> {
    let due_in = session
        .record()
        .memory
        .events
        .waiting(summary, is_news, Instant::now())?;
    if !due_in.is_zero() {
        return Some(due_in);
    }
    send_wait(session).await;
    None
}

/// Publishes the wait that the last reconcile found, as nothing has changed since.
pub(crate) async fn publish_wait(session: &Session) {
    let limit = session.operator.reconcile_timeout;
    if timeout(limit, send_wait(session)).await.is_err() {
        tracing::warn!("cannot publish an Event: the API server does not answer");
    }
}

async fn send_wait(session: &Session) {
    let wait = session.record().memory.events.take_wait();
    if let Some(event) = wait {
        send(session, event).await;
    }
}

/// Publishes `event` even if it repeats a recent one.
pub(super) async fn send(session: &Session, mut event: Event) {
    event.note = session.redact(&event.note);
    event.reason = session.record().redactor.redact_reason(&event.reason);
    let operator = &session.operator;
    let kind = &session.controller.kind;
    let sender = (operator.name, &*operator.identity);
    let body = event.body((kind, &session.owner), sender, Timestamp::now());
    let namespace = if kind.namespaced {
        session.namespace()
    } else {
        "default"
    };
    let sent = session.cluster.publish(namespace, body).await;
    if let Err(error) = sent.map_err(Error::from)
        && error.class != Class::Stale
    {
        tracing::warn!("cannot publish an Event: {error}");
    }
}
