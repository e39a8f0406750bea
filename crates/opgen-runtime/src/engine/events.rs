//! Publishes Events, sparingly.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::{
    Session,
    memory::{Published, Wait},
    verdict::{Verdict, clipped},
};
use crate::{Error, error::Class};

const SAME_REASON_AFTER: Duration = Duration::from_secs(60);
const SAME_NOTE_AFTER: Duration = Duration::from_secs(600);
/// Most waits are over by then, and cost no Event.
const NEW_WAIT_AFTER: Duration = Duration::from_secs(3);
const CHANGED_WAIT_AFTER: Duration = Duration::from_secs(60);
const NOTE_LIMIT: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Severity {
    Normal,
    Warning,
}

impl Session {
    /// Publishes an Event unless it would repeat a recent one.
    pub(crate) async fn publish(&self, severity: Severity, reason: &str, note: &str) {
        {
            let published = &mut self.record().memory.published;
            published.retain(|event| event.at.elapsed() < SAME_NOTE_AFTER);
            let recent = |event: &Published| {
                event.reason == reason
                    && (event.note == note || event.at.elapsed() < SAME_REASON_AFTER)
            };
            if published.iter().any(recent) {
                return;
            }
            published.push(Published {
                reason: reason.to_owned(),
                note: note.to_owned(),
                at: Instant::now(),
            });
        }
        self.send_event(severity, reason, note).await;
    }

    /// Publishes a wait once it has lasted, and returns when to look again. A wait that the status
    /// showed before this process started is not announced a second time.
    pub(super) async fn announce_wait(&self, verdict: &Verdict, is_news: bool) -> Option<Duration> {
        let now = Instant::now();
        let earlier = self.record().memory.wait.take();
        let mut announce_at = match earlier {
            Some(wait) if wait.subject != verdict.subject => Some(now + NEW_WAIT_AFTER),
            Some(wait) if wait.message == verdict.message => wait.announce_at,
            Some(wait) => wait.announce_at.or(Some(now + CHANGED_WAIT_AFTER)),
            None => is_news.then_some(now + NEW_WAIT_AFTER),
        };
        if announce_at.take_if(|due| *due <= now).is_some() {
            self.send_event(Severity::Normal, verdict.reason, &verdict.message)
                .await;
        }
        self.record().memory.wait = Some(Wait {
            subject: verdict.subject.clone(),
            reason: verdict.reason,
            message: verdict.message.clone(),
            announce_at,
        });
        announce_at.map(|due| due - now)
    }

    /// Publishes the wait that the last reconcile found, as nothing has changed since.
    pub(super) async fn announce_lasting_wait(&self) {
        let wait = self.record().memory.wait.as_mut().map(|wait| {
            wait.announce_at = None;
            (wait.reason, wait.message.clone())
        });
        if let Some((reason, message)) = wait {
            let sending = self.send_event(Severity::Normal, reason, &message);
            if timeout(self.context().reconcile_timeout, sending)
                .await
                .is_err()
            {
                tracing::warn!("cannot publish an Event: the API server does not answer");
            }
        }
    }

    async fn send_event(&self, severity: Severity, reason: &str, note: &str) {
        let (context, kind) = (self.context(), &self.worker.spec.kind);
        let key = &self.owner.key;
        let namespace = if kind.namespaced {
            &*key.namespace
        } else {
            "default"
        };
        let event = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"generateName": format!("{}-", crate::child_name(&key.name, "event"))},
            "eventTime": MicroTime(Timestamp::now()),
            "type": format!("{severity:?}"),
            "action": "Reconcile",
            "reason": reason,
            "note": clipped(&self.redact(note), NOTE_LIMIT),
            "regarding": {
                "apiVersion": kind.resource.api_version,
                "kind": kind.name(),
                "namespace": *key.namespace,
                "name": *key.name,
                "uid": *self.owner.uid,
            },
            "reportingController": context.api.operator,
            "reportingInstance": context.identity,
        });
        let path = format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events");
        if let Err(error) = context.api.post(&path, &event).await.map_err(Error::from)
            && error.class != Class::Stale
        {
            tracing::warn!("cannot publish an Event: {error}");
        }
    }
}
