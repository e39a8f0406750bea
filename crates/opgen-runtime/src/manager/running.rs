//! Starts an operator, and sees to it that all of it stops.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use kube::Config;
use tokio::{task::JoinSet, time::timeout};

use super::{
    assembly::Manager,
    endpoint_servers::{serve_metrics, serve_probes},
    endpoints::{Endpoints, keep_dropping_series},
    options::Options,
    preflight,
};
use crate::{
    model::error::Result, registry::Registry, system::background::Background,
    telemetry::health::Health, webhook,
};

/// A task of the author's that blocks its thread cannot be aborted, and must not hold up the end.
const LAST_TASKS_TIMEOUT: Duration = Duration::from_secs(1);

/// An operator that [`Operator::start`](crate::Operator::start) has started.
///
/// Dropping it aborts the operator at once, as if its process had been killed: reconciles end at their next
/// `.await`, and its Lease is left to expire. To stop it gently, complete its stop signal and await
/// [`stopped`](Self::stopped).
#[must_use = "the operator is aborted when this is dropped"]
pub struct RunningOperator {
    endpoints: Endpoints,
    /// It holds the one task that runs the main loop, which is aborted with it.
    main_loop: JoinSet<()>,
}

impl RunningOperator {
    /// Its health and its metrics.
    pub fn endpoints(&self) -> Endpoints {
        self.endpoints.clone()
    }

    /// Returns when the stop signal has come and the operator has ended: its reconciles have finished, its
    /// Lease is released, and its watches, tasks and ports are closed.
    ///
    /// Giving up the wait, as `select!` may, does nothing to the operator.
    pub async fn stopped(&mut self) {
        if let Some(Err(failure)) = self.main_loop.join_next().await
            && let Ok(panic) = failure.try_into_panic()
        {
            std::panic::resume_unwind(panic);
        }
    }
}

/// `operator` must be completed, and `options` checked.
pub(crate) async fn start(
    mut operator: Registry,
    config: Config,
    options: Options,
    stop: BoxFuture<'static, ()>,
) -> Result<RunningOperator> {
    tracing::info!(version = operator.version, "starting {}", operator.name);
    if options.are_webhooks_off {
        operator.webhooks.clear();
    }
    let (manager, preflight, webhooks) = Manager::new(operator, config, options)?;
    let teardown = Teardown {
        background: manager.background.clone(),
        health: manager.health.clone(),
    };
    let Manager {
        api,
        health,
        background,
        ..
    } = &manager;
    health.hold(preflight::TOPIC, "starting");
    let server = manager.options.webhook_options();
    let traffic = webhook::start(webhooks, server, api, health, background).await?;
    manager
        .early_caches
        .iter()
        .for_each(|cache| manager.watch(cache));
    let endpoints = Endpoints::of(&manager);
    serve_probes(&manager, endpoints.clone()).await?;
    serve_metrics(&manager, endpoints.clone()).await?;
    background.spawn(keep_dropping_series(&manager.controllers));

    let stop = stop.shared();
    let main_loop = async move {
        let draining = async {
            if let Some(traffic) = traffic {
                stop.clone().await;
                traffic.drain().await;
            }
        };
        tokio::join!(manager.work(preflight, stop.clone()), draining);
        teardown.finish().await;
        tracing::info!("stopped");
    };
    Ok(RunningOperator {
        endpoints,
        main_loop: JoinSet::from_iter([main_loop]),
    })
}

/// Ends the background tasks however the operator ends: by its stop signal, a failed start or an abort.
struct Teardown {
    background: Background,
    health: Arc<Health>,
}

impl Teardown {
    /// Also waits for the tasks to have ended, so that their ports are free.
    async fn finish(self) {
        let _ = timeout(LAST_TASKS_TIMEOUT, self.background.stop().shutdown()).await;
    }
}

impl Drop for Teardown {
    fn drop(&mut self) {
        self.background.stop();
        self.health.hold_for_good("the operator has stopped");
    }
}
