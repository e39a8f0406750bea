//! Tells how a reconcile ended: in the status, the log and Events.

use std::{pin::pin, time::Duration};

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
    error::{Class, Error, GONE, Result, TERMINATING},
    metrics::Ending,
    outcome::Outcome,
};

/// A failure is logged after its status is written, as only that shows an object to have gone.
/// But no later than this.
const LOGGED_WITHIN: Duration = Duration::from_secs(1);
/// Starting again is ordinary, but not this many times in a row.
const QUIET_RESTARTS: u32 = 5;

pub(super) async fn success(
    session: &Session,
    outcome: Outcome<Value>,
) -> Result<(Ending, Requeue)> {
    let mut status = outcome.status;
    session.record().redactor.redact_conditions(&mut status);
    let authored = match status {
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
    let is_in_status = if error.class == Class::Stale {
        log_restart(session, &error);
        false
    } else {
        session.record().memory.restarts = 0;
        let limit = session.operator.reconcile_timeout;
        timeout(limit, show(session, &error)).await == Ok(true)
    };
    let class = if owner::has_gone(session) {
        Class::Stale
    } else {
        error.class
    };
    requeue::after_failure(class, is_in_status, backoff)
}

fn log_restart(session: &Session, error: &Error) {
    let message = session.redact(&error.message);
    let restarts = &mut session.record().memory.restarts;
    *restarts = restarts.saturating_add(1);
    if *restarts > QUIET_RESTARTS && error.reason != TERMINATING {
        tracing::warn!("starting again, {restarts} times in a row: {message}");
    } else {
        tracing::debug!("starting again: {message}");
    }
}

/// Returns whether the status now shows `error`.
async fn show(session: &Session, error: &Error) -> bool {
    let summary = Summary::of_error(error, &session.record().redactor);
    let mut line = FailureLine(Some(&summary).filter(|_| error.class != Class::Waiting));
    if owner::has_gone(session) {
        line.log_as_moot();
        return false;
    }
    let fields = match &session.controller.status_on_error {
        Ok(fields) if error.class != Class::Waiting => fields.clone(),
        _ => Value::Null,
    };
    let mut writing = pin!(owner::write_status(
        session,
        Authored::Partial(fields),
        &summary
    ));
    let written = match timeout(LOGGED_WITHIN, &mut writing).await {
        Ok(written) => written,
        Err(_) => {
            line.log();
            writing.await
        }
    };
    match &written {
        Err(unwritten) if unwritten.reason == GONE => {
            line.log_as_moot();
            return false;
        }
        Err(unwritten) if unwritten.message != error.message => {
            tracing::warn!("{}", session.redact(&unwritten.message));
        }
        _ => {}
    }
    line.log();
    log_and_publish(session, &summary, *written.as_ref().unwrap_or(&true)).await;
    written.is_ok()
}

/// Logs a failure once, and at the latest when the reconcile is abandoned.
struct FailureLine<'a>(Option<&'a Summary>);

impl FailureLine<'_> {
    fn log(&mut self) {
        if let Some(summary) = self.0.take() {
            tracing::error!(reason = summary.reason, "{}", summary.message);
        }
    }

    fn log_as_moot(&mut self) {
        if let Some(summary) = self.0.take() {
            tracing::info!("failed, but the object has gone: {}", summary.message);
        }
    }
}

impl Drop for FailureLine<'_> {
    fn drop(&mut self) {
        self.log();
    }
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
