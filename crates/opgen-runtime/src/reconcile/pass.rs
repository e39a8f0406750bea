//! The order of one reconcile: the finalizer, the author's function, pruning, the report.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{
    children, conclusion::ReconcileState, confirm, events, finalizers, report, session::Session,
    transcript,
};
use crate::{
    decisions::{
        events::{Event, EventType},
        finalizers::{Held, Purpose},
        requeue::{self, Requeue, Work},
    },
    model::{
        error::{Class, Error, Result},
        outcome::Outcome,
    },
    system::panics::{caught, caught_now},
    telemetry::metrics::{ControllerMetrics, Ending},
};

pub(crate) type Running = BoxFuture<'static, Result<Outcome<Value>>>;
/// Decodes the object and makes the handles, and returns the author's future, not yet polled.
pub(crate) type Callback = Box<dyn Fn(&Arc<Session>) -> Result<Running> + Send + Sync>;

/// The author's functions.
pub(crate) struct Reconciler {
    pub reconcile: Callback,
    pub cleanup: Option<Callback>,
}

impl Reconciler {
    pub async fn run(&self, session: &Arc<Session>, metrics: &ControllerMetrics) -> Requeue {
        transcript::began(session);
        let redactor = session.record().redactor.handle();
        let requeue = redactor.scope(self.run_if_ours(session, metrics)).await;
        transcript::ended(session, requeue);
        requeue
    }

    async fn run_if_ours(&self, session: &Arc<Session>, metrics: &ControllerMetrics) -> Requeue {
        if session.owner.deleting {
            let held = finalizers::held(session);
            if held.is_empty() {
                return None;
            }
            // The install whose object this is may not have exchanged the shared name for its own yet.
            if held.iter().all(|held| held.is_shared_by_installs)
                && !is_ours(session)
                && let Some(delay) = finalizers::head_start_left(session)
            {
                return Some((delay, Work::Reconcile));
            }
        } else if !is_ours(session) {
            return None;
        }
        let _active = metrics.active();
        let started = Instant::now();
        let limit = session.operator.reconcile_timeout;

        let result = match timeout(limit, caught(self.attempt(session))).await {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => {
                metrics.panicked();
                Err(Error::new(Class::Transient, "Panic", panic))
            }
            Err(_) => {
                let message = format!("the reconcile took longer than {} s", limit.as_secs());
                Err(Error::new(Class::Transient, "Timeout", message))
            }
        };
        let (ending, requeue) = match result {
            Ok(ended) => {
                let memory = &mut session.record().memory;
                memory.retries.succeeded();
                memory.restarts = Default::default();
                ended
            }
            Err(error) => {
                let error = with_other_failures(session, error);
                transcript::failed(session, &error);
                report::failure(session, error).await
            }
        };
        session.count_outdated_run();
        metrics.ended(ending, started.elapsed());
        if session.record().evidence.was_overtaken {
            requeue::after_overtaken_delete(requeue)
        } else {
            requeue
        }
    }

    async fn attempt(&self, session: &Arc<Session>) -> Result<(Ending, Requeue)> {
        if session.owner.deleting {
            return self.finalize(session, &finalizers::held(session)).await;
        }
        if let Some(is_paused) = &session.controller.is_paused
            && is_paused(&session.owner)?
        {
            // It gets no first finalizer while it is paused, but a former one is still exchanged.
            if !finalizers::held(session).is_empty() {
                finalizers::hold(session, &finalizers::former_kinds(session)).await?;
            }
            return report::pause(session).await;
        }
        // An object that does not decode gets no finalizer, as no cleanup could ever take it off.
        let work = (self.reconcile)(session)?;
        finalizers::hold(session, &finalizers::former_kinds(session)).await?;
        let returned = work.await;
        let unlabelled = children::unlabel_those_in_use(session).await;
        let mut outcome = returned?;
        unlabelled?;
        let knows_its_inputs = {
            let failures = &session.record().failures;
            failures.of_reads().is_none() && !failures.call_for_a_restart()
        };
        if outcome.waiting_for.is_none() && knows_its_inputs {
            outcome.waiting_for = children::prune(session).await?;
        }
        match take_failures(session) {
            Some(error) => {
                session.record().returned = Some(outcome);
                Err(error)
            }
            None => report::success(session, outcome).await,
        }
    }

    async fn finalize(&self, session: &Arc<Session>, held: &[Held]) -> Result<(Ending, Requeue)> {
        let holds_for = |purpose| held.iter().any(|held| held.purpose == purpose);
        if holds_for(Purpose::Managed) {
            children::remember_orphaning(session).await?;
        }
        if let Some(cleanup) = self
            .cleanup
            .as_ref()
            .filter(|_| holds_for(Purpose::Cleanup))
        {
            let outcome = cleanup(session)?.await?;
            if outcome.waiting_for.is_some() {
                return match take_failures(session) {
                    Some(error) => Err(error),
                    None => report::success(session, outcome).await,
                };
            }
            if let Some(unknown) = session.record().failures.of_reads() {
                return Err(unknown);
            }
            // It may have been holding the object for something that a cache does not show yet.
            if !session.record().evidence.watched.is_empty() {
                confirm::all_is_current(session, "the object").await?;
            }
            // A cleanup may do its best and no more, as in a namespace that takes no new object.
            if let Some(ignored) = take_failures(session) {
                let note = format!("the cleanup went on after an error: {ignored}");
                tracing::warn!("{}", session.redact(&note));
                events::publish(
                    session,
                    Event::new(EventType::Warning, ignored.reason, note),
                )
                .await;
            }
        }
        children::delete_with_owner(session).await?;
        finalizers::release(session, held).await?;
        session.record().conclusion.state = ReconcileState::Done;
        tracing::info!("cleaned up");
        Ok((Ending::Success, None))
    }
}

/// One error for all that has failed although the reconciler returned `Ok`.
fn take_failures(session: &Session) -> Option<Error> {
    std::mem::take(&mut session.record().failures).into_error()
}

fn with_other_failures(session: &Session, error: Error) -> Error {
    std::mem::take(&mut session.record().failures).added_to(error)
}

/// An object that cannot be judged may be somebody else's, so only the log tells of it.
fn is_ours(session: &Session) -> bool {
    let Some(is_ours) = &session.controller.is_ours else {
        return true;
    };
    let judged = caught_now(|| is_ours(&session.owner).map_err(|error| error.message));
    judged.flatten().unwrap_or_else(|why| {
        tracing::error!("cannot tell whether it is ours: {}", session.redact(&why));
        false
    })
}
