//! The order of one reconcile: the finalizer, the author's function, pruning, the report.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{
    children, conclusion::State, confirm, owner, report, session::Session,
    settings::ControllerSettings, transcript,
};
use crate::{
    decisions::requeue::{self, Requeue},
    error::{Class, Error, Result},
    metrics::{ControllerMetrics, Ending},
    outcome::Outcome,
    panics::{caught, caught_now},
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
        let requeue = self.run_if_ours(session, metrics).await;
        transcript::ended(session, requeue);
        requeue
    }

    async fn run_if_ours(&self, session: &Arc<Session>, metrics: &ControllerMetrics) -> Requeue {
        let has_work = match session.owner.deleting {
            true => self
                .finalizers_in(session)
                .iter()
                .any(|it| session.holds(it)),
            false => is_ours(session),
        };
        if !has_work {
            return None;
        }
        let (_active, started) = (metrics.active(), Instant::now());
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
                transcript::failed(session, &error);
                report::failure(session, error).await
            }
        };
        session.count_outdated_run();
        metrics.ended(ending, started.elapsed());
        match session.record().evidence.was_overtaken {
            true => requeue::after_overtaken_delete(requeue),
            false => requeue,
        }
    }

    /// `Manages` has one of its own: two operators may reconcile one object, and each must delete its
    /// children.
    pub fn finalizers(&self, controller: &ControllerSettings, operator: &str) -> Vec<String> {
        let cleanup = self.cleanup.as_ref().map(|_| controller.finalizer.clone());
        let managed = (controller.manages(|_| true)).then(|| format!("managed.opgen/{operator}"));
        cleanup.into_iter().chain(managed).collect()
    }

    fn finalizers_in(&self, session: &Session) -> Vec<String> {
        self.finalizers(&session.controller, session.operator.name)
    }

    async fn attempt(&self, session: &Arc<Session>) -> Result<(Ending, Requeue)> {
        if session.owner.deleting {
            return self.finalize(session).await;
        }
        if let Some(is_paused) = &session.controller.is_paused
            && is_paused(&session.owner)?
        {
            return report::pause(session).await;
        }
        // An object that does not decode gets no finalizer, as no cleanup could ever take it off.
        let work = (self.reconcile)(session)?;
        owner::set_finalizers(session, &self.finalizers_in(session), true).await?;
        let mut outcome = work.await?;
        if outcome.waiting_for.is_none() {
            outcome.waiting_for = children::prune(session).await?;
        }
        report::success(session, outcome).await
    }

    async fn finalize(&self, session: &Arc<Session>) -> Result<(Ending, Requeue)> {
        if let Some(cleanup) = &self.cleanup
            && session.holds(&session.controller.finalizer)
        {
            let outcome = cleanup(session)?.await?;
            if outcome.waiting_for.is_some() {
                return report::success(session, outcome).await;
            }
            // It may have been holding the object for something that a cache does not show yet.
            if !session.record().evidence.watched.is_empty() {
                confirm::all_is_current(session, "the object").await?;
            }
        }
        children::delete_marked(session).await?;
        owner::set_finalizers(session, &self.finalizers_in(session), false).await?;
        session.record().conclusion.state = State::Done;
        tracing::info!("cleaned up");
        Ok((Ending::Success, None))
    }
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
