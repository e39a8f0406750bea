//! One pass over one object: finalizer, the author's function, pruning, status, Events.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{
    Session, Severity, caught,
    children::stale_if_outdated,
    queue::Job,
    session::Write,
    status::Authored,
    verdict::{Progress, Verdict},
};
use crate::{
    Error, Result,
    error::{Class, TERMINATING},
    manager::Ending,
    object::Object,
};

/// How often to look at an obstacle that no watch reports on, such as a missing permission.
const SLOWEST_POLL: Duration = Duration::from_secs(10);

/// What to do if nothing changes, and after how long.
type Next = Option<(Duration, Job)>;

pub(super) async fn reconcile(session: &Arc<Session>) -> Next {
    let spec = &session.worker.spec;
    let held = spec.cleanup.is_some() && session.finalizers().contains(&&*spec.finalizer);
    if session.owner.deleting && !held {
        return None;
    }
    let metrics = &session.worker.metrics;
    let (_active, started) = (metrics.active(), Instant::now());
    let limit = session.context().reconcile_timeout;

    let error = match timeout(limit, caught(attempt(session, held))).await {
        Ok(Ok(Ok(next))) => {
            session.record().memory.failures = 0;
            let again = next.filter(|(_, job)| *job == Job::Reconcile);
            metrics.ended(
                Ending::after_success(again.map(|it| it.0)),
                started.elapsed(),
            );
            return next;
        }
        Ok(Ok(Err(error))) => error,
        Ok(Err(panic)) => {
            metrics.panicked();
            Error::new(Class::Transient, "Panic", panic)
        }
        Err(_) => {
            let message = format!("the reconcile took longer than {} s", limit.as_secs());
            Error::new(Class::Transient, "Timeout", message)
        }
    };
    let (ending, again_after) = fail(session, error).await;
    metrics.ended(ending, started.elapsed());
    again_after.map(|delay| (delay, Job::Reconcile))
}

async fn attempt(session: &Arc<Session>, held: bool) -> Result<Next> {
    let spec = &session.worker.spec;
    let mut finalizers = session.finalizers();
    let cleanup = spec.cleanup.as_ref().filter(|_| session.owner.deleting);
    // This decodes the object, and runs nothing yet. One that does not decode gets no finalizer,
    // as no cleanup could ever take it off.
    let work = cleanup.unwrap_or(&spec.reconcile)(session)?;
    if spec.cleanup.is_some() && !held {
        finalizers.push(&spec.finalizer);
        set_finalizers(session, &finalizers).await?;
    }

    let outcome = work.await?;
    match (&outcome.waiting_for, cleanup) {
        (Some(_), _) => {}
        (None, None) => session.prune().await?,
        (None, Some(_)) => {
            finalizers.retain(|finalizer| *finalizer != spec.finalizer);
            set_finalizers(session, &finalizers).await?;
            tracing::info!("cleaned up");
            return Ok(None);
        }
    }

    let authored = match outcome.status {
        Value::Object(fields) => Authored::Whole(fields),
        _ => Authored::Partial(Value::Null),
    };
    let verdict = session.verdict(outcome.waiting_for.as_deref());
    let changed = write_status(session, authored, &verdict).await?;
    let announce_after = tell(session, &verdict, changed).await;
    let timers = [outcome.requeue_after, verdict.again_after];
    Ok(match timers.into_iter().flatten().min() {
        Some(delay) => Some((delay.min(announce_after.unwrap_or(delay)), Job::Reconcile)),
        None => announce_after.map(|delay| (delay, Job::Announce)),
    })
}

async fn fail(session: &Arc<Session>, mut error: Error) -> (Ending, Option<Duration>) {
    let backoff = session.record().memory.back_off();
    // An ordinary reconcile is about to lose its object, but a cleanup holds the namespace up.
    if error.reason == TERMINATING && session.owner.deleting {
        error.class = Class::Blocked;
    }
    if error.class != Class::Stale && has_vanished(session) {
        error = Error::stale("the object has gone");
    }
    if error.class == Class::Stale {
        tracing::debug!("starting again: {}", session.redact(&error.message));
        return (Ending::Requeued, Some(backoff.min(SLOWEST_POLL)));
    }

    let verdict = session.verdict_on(&error);
    let fields = match &session.worker.spec.status_on_error {
        Ok(fields) if error.class != Class::Waiting => fields.clone(),
        _ => Value::Null,
    };
    let limit = session.context().reconcile_timeout;
    let written = timeout(limit, async {
        let written = write_status(session, Authored::Partial(fields), &verdict).await;
        match &written {
            Err(unwritten) if unwritten.class == Class::Stale => return false,
            Err(unwritten) if unwritten.message != error.message => {
                tracing::warn!("{}", session.redact(&unwritten.message));
            }
            _ => {}
        }
        if error.class != Class::Waiting {
            tracing::error!(reason = verdict.reason, "{}", verdict.message);
        }
        tell(session, &verdict, *written.as_ref().unwrap_or(&true)).await;
        written.is_ok()
    });
    let written = written.await.unwrap_or(false);
    match error.class {
        Class::Terminal if written => (Ending::Terminal, None),
        Class::Waiting => (Ending::Requeued, Some(backoff.min(SLOWEST_POLL))),
        Class::Blocked => (Ending::Error, Some(backoff.min(SLOWEST_POLL))),
        _ => (Ending::Error, Some(backoff)),
    }
}

fn has_vanished(session: &Session) -> bool {
    let cached = session.worker.primary.get(&session.owner.key);
    cached.is_none_or(|cached| cached.uid != session.owner.uid)
}

/// Logs and publishes a verdict. Returns when a wait is due to be announced.
async fn tell(session: &Session, verdict: &Verdict, status_changed: bool) -> Option<Duration> {
    // Without conditions, the object cannot show that this was said before.
    let is_news = status_changed || !session.worker.status.has_conditions();
    match verdict.progress {
        Progress::Ready if status_changed => tracing::info!("ready"),
        Progress::Waiting if status_changed => tracing::info!("{}", verdict.message),
        _ => {}
    }
    if verdict.progress == Progress::Waiting {
        return session.announce_wait(verdict, is_news).await;
    }
    session.record().memory.wait = None;
    if verdict.progress != Progress::Ready && is_news {
        session
            .publish(Severity::Warning, verdict.reason, &verdict.message)
            .await;
    }
    None
}

/// Returns whether the status changed.
async fn write_status(session: &Session, authored: Authored, verdict: &Verdict) -> Result<bool> {
    let shape = &session.worker.status;
    let Some(patch) = shape.patch(&session.owner_value, authored, verdict) else {
        return Ok(false);
    };
    let written = patch_owner(session, Some("status"), patch).await;
    let (before, after) = written.map_err(|error| error.while_doing("cannot write the status"))?;
    let changed = before.resource_version != after.resource_version;
    let write = Write::Stored(session.worker.primary.clone(), after);
    session.record().writes.push(write);
    Ok(changed)
}

async fn set_finalizers(session: &Session, finalizers: &[&str]) -> Result<()> {
    let patch = json!({"metadata": {"finalizers": finalizers}});
    let written = patch_owner(session, None, patch).await;
    let (before, after) = written.map_err(|error| error.while_doing("cannot set finalizers"))?;
    let cache = session.worker.primary.clone();
    session.record().writes.push(match before.deleting {
        true => Write::Removed(cache, before),
        false => Write::Stored(cache, after),
    });
    Ok(())
}

/// Returns the object before and after.
async fn patch_owner(
    session: &Session,
    subresource: Option<&str>,
    patch: Value,
) -> Result<(Arc<Object>, Arc<Object>)> {
    let (api, kind) = (&session.context().api, &session.worker.spec.kind);
    let before = session.record().latest.clone();
    let after = api.merge(kind, &before, subresource, patch).await;
    let after = after.map_err(stale_if_outdated)?;
    session.record().latest = after.clone();
    Ok((before, after))
}
