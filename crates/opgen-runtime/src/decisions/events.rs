//! Which Events about one object are worth publishing, and what they hold.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::summary::{Summary, clipped};
use crate::model::{kind::Kind, names::child_name, object::Object};

const SAME_REASON_AFTER: Duration = Duration::from_secs(60);
const SAME_NOTE_AFTER: Duration = Duration::from_secs(600);
/// Most waits are over by then, and cost no Event.
const NEW_WAIT_AFTER: Duration = Duration::from_secs(3);
const CHANGED_WAIT_AFTER: Duration = Duration::from_secs(60);
const REASON_LIMIT: usize = 128;
const NOTE_LIMIT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EventType {
    Normal,
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    pub type_: EventType,
    pub reason: String,
    pub note: String,
}

impl Event {
    pub fn new(type_: EventType, reason: &str, note: impl ToString) -> Self {
        Self {
            type_,
            reason: reason.to_owned(),
            note: note.to_string(),
        }
    }

    /// As the API server takes it, from the replica `instance` of `operator`.
    pub fn body(
        &self,
        (kind, regarding): (&Kind, &Object),
        (operator, instance): (&str, &str),
        now: Timestamp,
    ) -> Value {
        let key = &regarding.key;
        json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"generateName": format!("{}-", child_name(&key.name, "event"))},
            "eventTime": MicroTime(now),
            "type": format!("{:?}", self.type_),
            "action": "Reconcile",
            "reason": self.reason[..self.reason.floor_char_boundary(REASON_LIMIT)],
            "note": clipped(&self.note, NOTE_LIMIT),
            "regarding": {
                "apiVersion": kind.resource.api_version,
                "kind": kind.name(),
                "namespace": *key.namespace,
                "name": *key.name,
                "uid": *regarding.uid,
            },
            "reportingController": operator,
            "reportingInstance": instance,
        })
    }
}

#[derive(Default)]
pub(crate) struct EventLimiter {
    published: Vec<(Event, Instant)>,
    wait: Option<Wait>,
}

/// A wait that gets an Event if it lasts.
struct Wait {
    subject: String,
    event: Event,
    due: Option<Instant>,
}

impl EventLimiter {
    /// Counts `event` as published, unless it would repeat a recent one.
    pub fn admit(&mut self, event: &Event, now: Instant) -> bool {
        self.published.retain(|(_, at)| now - *at < SAME_NOTE_AFTER);
        let is_repeat = self.published.iter().any(|(earlier, at)| {
            earlier.reason == event.reason
                && (earlier.note == event.note || now - *at < SAME_REASON_AFTER)
        });
        if !is_repeat {
            self.published.push((event.clone(), now));
        }
        !is_repeat
    }

    /// Notes that a reconcile ended in a wait, and returns how long until its Event is due. A wait
    /// that the status showed before this process started is not news, and gets none.
    pub fn waiting(&mut self, summary: &Summary, is_news: bool, now: Instant) -> Option<Duration> {
        let due = match self.wait.take() {
            Some(wait) if wait.subject != summary.subject => Some(now + NEW_WAIT_AFTER),
            Some(wait) if wait.event.note == summary.message => wait.due,
            Some(wait) => wait.due.or(Some(now + CHANGED_WAIT_AFTER)),
            None => is_news.then_some(now + NEW_WAIT_AFTER),
        };
        self.wait = Some(Wait {
            subject: summary.subject.clone(),
            event: Event::new(EventType::Normal, &summary.reason, &summary.message),
            due,
        });
        due.map(|due| due - now)
    }

    /// The Event of the current wait, which then counts as published.
    pub fn take_wait(&mut self) -> Option<Event> {
        let wait = self.wait.as_mut()?;
        wait.due = None;
        Some(wait.event.clone())
    }

    pub fn end_wait(&mut self) {
        self.wait = None;
    }

    pub fn is_empty(&self) -> bool {
        self.published.is_empty() && self.wait.is_none()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Service;

    use super::*;
    use crate::{
        decisions::summary::Phase,
        tests::{named, seconds},
    };

    #[test]
    fn a_reason_goes_out_once_a_minute_and_a_note_once_in_ten() {
        let mut limiter = EventLimiter::default();
        let start = Instant::now();
        for (second, reason, note, expected) in [
            (0, "Failed", "one", true),
            (1, "Other", "one", true),
            (59, "Failed", "two", false),
            (60, "Failed", "two", true),
            (599, "Failed", "one", false),
            (600, "Failed", "one", true),
        ] {
            let event = Event::new(EventType::Warning, reason, note);
            let is_admitted = limiter.admit(&event, start + seconds(second));
            assert_eq!(is_admitted, expected, "at {second} s");
        }
    }

    fn waiting(subject: &str, message: &str) -> Summary {
        Summary {
            phase: Phase::Waiting,
            reason: "ChildNotReady".to_owned(),
            message: message.to_owned(),
            subject: subject.to_owned(),
        }
    }

    #[test]
    fn a_wait_is_published_once_it_has_lasted_and_again_only_if_it_changes() {
        let mut limiter = EventLimiter::default();
        let start = Instant::now();
        for (second, subject, message, due_in) in [
            (0, "db", "0 of 3", Some(3)),
            (1, "db", "1 of 3", Some(2)),
            (4, "db", "1 of 3", Some(0)),
            (900, "db", "1 of 3", None),
            (901, "db", "2 of 3", Some(60)),
            (902, "web", "0 of 1", Some(3)),
        ] {
            let due = limiter.waiting(&waiting(subject, message), true, start + seconds(second));
            assert_eq!(due, due_in.map(seconds), "at {second} s");
            if due_in == Some(0) {
                let expected = Event::new(EventType::Normal, "ChildNotReady", message);
                assert_eq!(limiter.take_wait(), Some(expected));
            }
        }
        limiter.end_wait();
        assert!(limiter.take_wait().is_none() && limiter.is_empty());
    }

    #[test]
    fn a_restart_does_not_publish_a_wait_again() {
        let summary = waiting("db", "0 of 3");
        assert_eq!(
            EventLimiter::default().waiting(&summary, false, Instant::now()),
            None
        );
    }

    #[test]
    fn an_event_names_its_object_by_uid_and_fits_the_servers_limits() {
        let event = Event::new(EventType::Warning, &"€".repeat(50), "é".repeat(2000));
        let regarding = (&Kind::of::<Service>(), &*named("web", json!({})));
        let body = event.body(regarding, ("shop", "pod-1"), Timestamp::UNIX_EPOCH);
        assert_eq!(body["note"], "é".repeat(510) + "...");
        assert_eq!(body["reason"], "€".repeat(42));
        assert_eq!(body["type"], "Warning");
        assert_eq!(body["metadata"], json!({"generateName": "web-event-"}));
        assert_eq!(body["regarding"]["uid"], "web-uid");
    }
}
