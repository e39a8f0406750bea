//! The order of one reconcile: the finalizer, the author's function, pruning, the report.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{children, owner, report, session::Session};
use crate::{
    decisions::requeue::Requeue,
    error::{Class, Error, Result},
    metrics::{ControllerMetrics, Ending},
    outcome::Outcome,
    panics::{caught, caught_now},
};

pub(crate) type Running = BoxFuture<'static, Result<Outcome<Value>>>;
/// Decodes the object and makes the handles, and returns the author's future, not yet polled.
pub(crate) type Callback = Box<dyn Fn(&Arc<Session>) -> Result<Running> + Send + Sync>;

/// Something that the author asks of the object.
pub(crate) type Predicate = Box<dyn Fn(&Session) -> Result<bool> + Send + Sync>;

/// The author's functions.
pub(crate) struct Reconciler {
    pub reconcile: Callback,
    pub cleanup: Option<Callback>,
    pub is_ours: Option<Predicate>,
    pub is_paused: Option<Predicate>,
}

impl Reconciler {
    pub async fn run(&self, session: &Arc<Session>, metrics: &ControllerMetrics) -> Requeue {
        let finalizer = &*session.controller.finalizer;
        let is_held = self.needs_finalizer(session) && session.finalizers().contains(&finalizer);
        let has_work = match session.owner.deleting {
            true => is_held,
            false => self.is_ours(session),
        };
        if !has_work {
            return None;
        }
        let (_active, started) = (metrics.active(), Instant::now());
        let limit = session.operator.reconcile_timeout;

        let result = match timeout(limit, caught(self.attempt(session, is_held))).await {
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
                memory.restarts = 0;
                ended
            }
            Err(error) => report::failure(session, error).await,
        };
        session.count_outdated_run();
        metrics.ended(ending, started.elapsed());
        requeue
    }

    fn needs_finalizer(&self, session: &Session) -> bool {
        self.cleanup.is_some() || session.controller.manages(|_| true)
    }

    /// An object that cannot be judged may be somebody else's, so only the log tells of it.
    fn is_ours(&self, session: &Session) -> bool {
        let Some(is_ours) = &self.is_ours else {
            return true;
        };
        let judged = caught_now(|| is_ours(session).map_err(|error| error.message));
        judged.flatten().unwrap_or_else(|why| {
            tracing::error!("cannot tell whether it is ours: {}", session.redact(&why));
            false
        })
    }

    async fn attempt(&self, session: &Arc<Session>, is_held: bool) -> Result<(Ending, Requeue)> {
        if session.owner.deleting {
            return self.finalize(session).await;
        }
        if let Some(is_paused) = &self.is_paused
            && is_paused(session)?
        {
            return report::pause(session).await;
        }
        // An object that does not decode gets no finalizer, as no cleanup could ever take it off.
        let work = (self.reconcile)(session)?;
        if self.needs_finalizer(session) && !is_held {
            owner::set_finalizer(session, true).await?;
        }
        let mut outcome = work.await?;
        if outcome.waiting_for.is_none() {
            outcome.waiting_for = children::prune(session).await?;
        }
        report::success(session, outcome).await
    }

    async fn finalize(&self, session: &Arc<Session>) -> Result<(Ending, Requeue)> {
        if let Some(cleanup) = &self.cleanup {
            let outcome = cleanup(session)?.await?;
            if outcome.waiting_for.is_some() {
                return report::success(session, outcome).await;
            }
        }
        children::delete_marked(session).await?;
        owner::set_finalizer(session, false).await?;
        tracing::info!("cleaned up");
        Ok((Ending::Success, None))
    }
}
