//! Tells how a reconcile ended: in the status, the log and Events.

use std::{pin::pin, time::Duration};

use opgen_common::json::drop_nulls;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{children, conclusion::ReconcileState, events, owner, session::Session};
use crate::{
    decisions::{
        backoff::RetryDelays,
        events::{Event, EventType},
        requeue::{self, Requeue, Work},
        status::{Authored, Report, own_unready},
        summary::{Phase, Summary},
    },
    model::{
        error::{Class, Error, GONE, Result, TERMINATING},
        outcome::{Outcome, condition},
    },
    telemetry::metrics::Ending,
};

/// A failure is logged once its status is written, because only that write shows whether the object has
/// gone, which makes the failure moot. If the write takes longer than this, it is logged anyway.
const LOGGED_WITHIN: Duration = Duration::from_secs(1);
const PAUSED: &str = "Paused";

pub(super) async fn success(
    session: &Session,
    outcome: Outcome<Value>,
) -> Result<(Ending, Requeue)> {
    session.record().conclusion.note_outcome(&outcome);
    let is_cut_short = outcome.waiting_for.is_some();
    let mut removed = children::finished_replacements(session, outcome.waiting_for.is_none());
    removed.extend(outcome.removed_conditions);
    let mut status = outcome.status;
    let unready = session.controller.status.has_conditions().then(|| {
        let stored = [&session.owner_value, &*owner::latest(session).1];
        own_unready(&status, stored.map(|object| &object["status"]))
    });
    session.redact_status(&mut status);
    let authored = match status {
        Value::Object(fields) => Authored::Whole(fields),
        _ => Authored::Partial(Value::Null),
    };
    let look_at_claims_after = children::judge_waiting_claims(session).await;
    let conflict = session.record().field_conflict.take();
    let summary = match &conflict {
        Some(conflict) => Summary::of_field_conflict(&conflict.message, &session.record().redactor),
        None => {
            let mut children = children::readiness_of_all(session);
            let waiting_for = outcome.waiting_for;
            if !session.owner.deleting {
                children.extend(children::held_by_finalizers(session));
            }
            Summary::of_success(children, waiting_for.as_deref(), &session.record().redactor)
        }
    };
    let summary = summary.unless(unready.flatten().as_ref(), &session.record().redactor);
    let summary = if is_cut_short {
        naming_unpruned(session, summary)
    } else {
        summary
    };
    session.record().conclusion.is_unready = summary.phase != Phase::Ready;
    let has_changed = write(session, authored, &summary, removed).await?;
    let publish_wait_after = log_and_publish(session, &summary, has_changed).await;
    let timers = [
        outcome.requeue_after,
        conflict.map(|conflict| conflict.retry_after),
        look_at_claims_after,
    ];
    Ok(requeue::after_success(timers, publish_wait_after))
}

/// Adds the children that are still to be pruned to `summary`. One that the reconcile did not get to may be
/// one that has to go, such as a revoked binding.
fn naming_unpruned(session: &Session, summary: Summary) -> Summary {
    if session.owner.deleting {
        return summary;
    }
    let children = children::awaiting_pruning(session);
    summary.naming_unpruned(&children, &session.record().redactor)
}

pub(super) async fn pause(session: &Session) -> Result<(Ending, Requeue)> {
    session.record().conclusion.state = ReconcileState::Paused;
    let note = "it is not reconciled until it is resumed";
    let conditions = json!({"conditions": [condition(PAUSED, true, PAUSED, note)]});
    let is_news = !session.controller.status.has_conditions()
        || owner::write_part(session, conditions).await?;
    session.record().memory.events.end_wait();
    if is_news {
        events::publish(session, Event::new(EventType::Normal, PAUSED, note)).await;
    }
    Ok((Ending::Success, None))
}

async fn write(
    session: &Session,
    authored: Authored,
    summary: &Summary,
    mut removed: Vec<String>,
) -> Result<bool> {
    let controller = &session.controller;
    if controller.is_paused.is_some() && controller.status.has_conditions() {
        removed.push(PAUSED.to_owned());
    }
    let summary = Some(summary);
    let removed = &*removed;
    owner::write_status(session, authored, Report { summary, removed }).await
}

pub(super) async fn failure(session: &Session, mut error: Error) -> (Ending, Requeue) {
    session.record().conclusion.state = ReconcileState::of(&error);
    // Starting again and waiting are the runtime's own business, and no failure.
    let is_failure = !matches!(error.class, Class::Stale | Class::Waiting);
    let delays = if is_failure {
        session.controller.retry_delays
    } else {
        RetryDelays::default()
    };
    let asked_for = session
        .record()
        .returned
        .as_ref()
        .and_then(|outcome| outcome.requeue_after);
    let backoff = session.record().memory.retries.failed(delays);
    // In a namespace that is being deleted, an ordinary reconcile is about to lose its object and can stay
    // quiet. A cleanup that fails there holds the whole namespace up, so it must be reported.
    if error.reason == TERMINATING && session.owner.deleting {
        error.class = Class::Blocked;
    }
    let is_in_status = if error.class == Class::Stale {
        log_restart(session, &error);
        false
    } else {
        session.record().memory.restarts = Default::default();
        let limit = session.operator.reconcile_timeout;
        timeout(limit, show(session, &error)).await == Ok(true)
    };
    let class = if owner::has_gone(session) {
        Class::Stale
    } else {
        error.class
    };
    session.record().conclusion.is_moot = class == Class::Stale;
    let (ending, requeue) = requeue::after_failure(class, is_in_status, backoff);
    let retry_after = error.details.retry_after.filter(|_| is_in_status);
    let delays = [retry_after.or(requeue.map(|(delay, _)| delay)), asked_for];
    (
        ending,
        delays
            .into_iter()
            .flatten()
            .min()
            .map(|delay| (delay, Work::Reconcile)),
    )
}

fn log_restart(session: &Session, error: &Error) {
    let message = session.redact(&error.message);
    match session.record().memory.restarts.note(error) {
        Some(times) => tracing::warn!("starting again, {times} times in a row: {message}"),
        None => tracing::debug!("starting again: {message}"),
    }
}

/// Writes `error` to the status, the log and an Event. Returns whether the status now shows it.
async fn show(session: &Session, error: &Error) -> bool {
    let summary = Summary::of_error(error, &session.record().redactor);
    let summary = naming_unpruned(session, summary);
    let mut line = FailureLine(Some(&summary).filter(|_| error.class != Class::Waiting));
    if owner::has_gone(session) {
        line.log_as_moot();
        return false;
    }
    let (authored, removed) = status_for(session, error);
    let mut writing = pin!(write(session, authored, &summary, removed));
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

/// The error's own fields of the status, over those that the controller sets for every error, over any
/// status that the reconciler returned. With it come the conditions that the reconciler took off.
fn status_for(session: &Session, error: &Error) -> (Authored, Vec<String>) {
    let returned = session.record().returned.take();
    let (mut fields, removed) = returned.map_or_else(Default::default, |outcome| {
        (outcome.status, outcome.removed_conditions)
    });
    let is_whole = fields.is_object();
    let mut status = if is_whole {
        fields.clone()
    } else {
        owner::latest(session).1["status"].clone()
    };
    let on_error = session.controller.status_on_error.as_ref().ok();
    let on_error = on_error.filter(|_| error.class != Class::Waiting);
    for partial in on_error.into_iter().chain([&error.details.status]) {
        let mut named = owner::named_fields(session, partial, &status);
        if named.is_object() {
            drop_nulls(&mut named);
            json_patch::merge(&mut fields, &named);
            json_patch::merge(&mut status, &named);
        }
    }
    session.redact_status(&mut fields);
    match fields {
        Value::Object(fields) if is_whole => (Authored::Whole(fields), removed),
        fields => (Authored::Partial(fields), removed),
    }
}

/// Logs a failure once, and at the latest when the reconcile is abandoned.
struct FailureLine<'a>(Option<&'a Summary>);

impl FailureLine<'_> {
    fn log(&mut self) {
        if let Some(summary) = self.0.take() {
            tracing::error!(reason = &*summary.reason, "{}", summary.message);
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

/// If the object is waiting, returns after how long that is worth an Event.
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
        let warning = Event::new(EventType::Warning, &summary.reason, &summary.message);
        events::publish(session, warning).await;
    }
    None
}
