//! Tells how a reconcile ended: in the status, the log and Events.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use super::{children, events, owner, session::Session};
use crate::{
    decisions::{
        events::{Event, EventType},
        requeue::{self, Requeue},
        status::Authored,
        summary::{Phase, Summary},
    },
    error::{Class, Error, Result, TERMINATING},
    metrics::Ending,
    outcome::Outcome,
};

pub(super) async fn success(
    session: &Session,
    outcome: Outcome<Value>,
) -> Result<(Ending, Requeue)> {
    let authored = match outcome.status {
        Value::Object(fields) => Authored::Whole(fields),
        _ => Authored::Partial(Value::Null),
    };
    let conflict = session.record().field_conflict.take();
    let summary = match &conflict {
        Some(conflict) => Summary::of_field_conflict(&conflict.message, &session.record().redactor),
        None => {
            let (children, waiting_for) =
                (children::readiness_of_all(session), outcome.waiting_for);
            Summary::of_success(children, waiting_for.as_deref(), &session.record().redactor)
        }
    };
    let has_changed = owner::write_status(session, authored, &summary).await?;
    let publish_wait_after = log_and_publish(session, &summary, has_changed).await;
    let timers = [outcome.requeue_after, conflict.map(|it| it.retry_after)];
    Ok(requeue::after_success(timers, publish_wait_after))
}

pub(super) async fn failure(session: &Session, mut error: Error) -> (Ending, Requeue) {
    let backoff = session.record().memory.retries.failed();
    // An ordinary reconcile is about to lose its object, but a cleanup holds the namespace up.
    if error.reason == TERMINATING && session.owner.deleting {
        error.class = Class::Blocked;
    }
    if error.class != Class::Stale && owner::has_gone(session) {
        error = Error::stale("the object has gone");
    }
    let is_in_status = if error.class == Class::Stale {
        tracing::debug!("starting again: {}", session.redact(&error.message));
        false
    } else {
        let limit = session.operator.reconcile_timeout;
        timeout(limit, show(session, &error)).await == Ok(true)
    };
    requeue::after_failure(error.class, is_in_status, backoff)
}

/// Returns whether the status now shows `error`.
async fn show(session: &Session, error: &Error) -> bool {
    let summary = Summary::of_error(error, &session.record().redactor);
    let fields = match &session.controller.status_on_error {
        Ok(fields) if error.class != Class::Waiting => fields.clone(),
        _ => Value::Null,
    };
    let written = owner::write_status(session, Authored::Partial(fields), &summary).await;
    match &written {
        Err(unwritten) if unwritten.class == Class::Stale => return false,
        Err(unwritten) if unwritten.message != error.message => {
            tracing::warn!("{}", session.redact(&unwritten.message));
        }
        _ => {}
    }
    if error.class != Class::Waiting {
        tracing::error!(reason = summary.reason, "{}", summary.message);
    }
    log_and_publish(session, &summary, *written.as_ref().unwrap_or(&true)).await;
    written.is_ok()
}

/// Returns when a wait is due to be published.
async fn log_and_publish(
    session: &Session,
    summary: &Summary,
    status_changed: bool,
) -> Option<Duration> {
    // Without conditions, the object cannot show that this was said before.
    let is_news = status_changed || !session.controller.status.has_conditions();
    match summary.phase {
        Phase::Ready if status_changed => tracing::info!("ready"),
        Phase::Waiting if status_changed => tracing::info!("{}", summary.message),
        _ => {}
    }
    if summary.phase == Phase::Waiting {
        return events::note_wait(session, summary, is_news).await;
    }
    session.record().memory.events.end_wait();
    if summary.phase != Phase::Ready && is_news {
        let warning = Event::new(EventType::Warning, summary.reason, &summary.message);
        events::publish(session, warning).await;
    }
    None
}
