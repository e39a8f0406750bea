//! From start-up to shutdown.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use k8s_openapi::api::coordination::v1::Lease;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    task::JoinSet,
    time::timeout,
};

use super::{
    assembly::Manager,
    endpoints,
    flags::Flags,
    optional_kind::OptionalKind,
    preflight::{self, Preflight},
    sight,
    tasks::TaskRunner,
};
use crate::{
    cluster::{cache::Cache, watcher},
    election::{Candidate, Elector},
    error::Result,
    kind::Kind,
    metrics,
    registry::Registry,
    task::{Task, When},
    webhook,
};

/// Leaves time to release the lease within a pod's 30 s of grace.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

type Stop = Shared<BoxFuture<'static, ()>>;

pub(super) async fn run(mut operator: Registry, flags: Flags) -> Result<()> {
    let stop = stop_signal()?;
    tracing::info!(version = operator.version, "starting {}", operator.name);
    if !operator.webhooks.is_empty()
        && std::env::var("ENABLE_WEBHOOKS").is_ok_and(|it| it == "false")
    {
        tracing::info!("webhooks are off, as ENABLE_WEBHOOKS is false");
        operator.webhooks.clear();
    }
    let (manager, preflight, webhooks) = Manager::new(operator, flags).await?;
    manager.health.hold(preflight::TOPIC, "starting");
    let options = manager.flags.webhook_options();
    let traffic = webhook::start(webhooks, options, &manager.api, &manager.health).await?;
    manager.early_caches.iter().for_each(|it| manager.watch(it));
    endpoints::serve_probes(&manager.flags, manager.health.clone()).await?;
    endpoints::serve_metrics(&manager.flags, &manager.connection, &manager.workers).await?;

    let draining = async {
        if let Some(traffic) = traffic {
            stop.clone().await;
            traffic.drain().await;
        }
    };
    tokio::join!(manager.work(preflight, stop.clone()), draining);
    tracing::info!("stopped");
    Ok(())
}

impl Manager {
    async fn work(&self, preflight: Preflight, stop: Stop) {
        tokio::select! {
            () = self.get_ready(preflight) => {}
            () = stop.clone() => return,
        }
        for task in
            self.tasks_for(|it| matches!(it.when, When::OnEveryReplica | When::ReadinessCheck))
        {
            tokio::spawn(task.run());
        }
        match self.flags.leader_elect {
            true => self.campaign(stop).await,
            false => self.lead(stop).await,
        }
    }

    fn tasks_for(&self, is_now: fn(&Task) -> bool) -> impl Iterator<Item = Arc<TaskRunner>> {
        (self.tasks.iter())
            .filter(move |it| is_now(it.task()))
            .cloned()
    }

    /// Keeps `cache` filled, unless that is being done.
    fn watch(&self, cache: &Arc<Cache>) {
        let mut watched = self.watched.lock();
        if !watched.iter().any(|it| Arc::ptr_eq(it, cache)) {
            watched.push(cache.clone());
            let (cache, api, health) = (cache.clone(), self.api.clone(), self.health.clone());
            tokio::spawn(async move { watcher::run(&cache, &api, &health).await });
        }
    }

    /// Every replica fills its caches, so that one that cannot is unready before it leads.
    async fn get_ready(&self, mut preflight: Preflight) {
        let mut start_up =
            JoinSet::from_iter(self.tasks_for(Task::starts_at_once).map(TaskRunner::run));
        let with_status = preflight.pass(&self.api, &self.health).await;
        *self.connection.kinds_with_status.lock() = with_status;
        let (api, health) = (self.api.clone(), self.health.clone());
        tokio::spawn(preflight.follow_subresources(api, health, self.connection.clone()));
        tokio::spawn(sight::report(
            self.caches.all().to_vec(),
            self.optional_kinds.clone(),
            self.health.clone(),
        ));
        self.health.hold(preflight::TOPIC, "filling the caches");
        let required = self.caches.all().iter();
        let required = required.filter(|it| !self.optional_kinds.contains(&it.kind));
        required.clone().for_each(|cache| self.watch(cache));
        join_all(self.optional_kinds.iter().map(|it| self.follow(it))).await;
        join_all(required.map(|cache| cache.synced())).await;
        self.health.report(preflight::TOPIC, Vec::new());
        let later =
            self.tasks_for(|it| matches!(it.when, When::StartUp(_)) && !it.starts_at_once());
        start_up.extend(later.map(TaskRunner::run));
        start_up.join_all().await;
        match self.flags.watch_namespace.join(", ").as_str() {
            "" => tracing::info!("ready, watching all namespaces"),
            namespaces => tracing::info!("ready, watching {namespaces}"),
        }
    }

    /// Returns once it is known whether an optional kind is there, or that it does not answer.
    async fn follow(&self, kind: &Kind) {
        let caches = self.caches.all().iter().filter(|it| it.kind == *kind);
        let optional = OptionalKind {
            kind: kind.clone(),
            caches: caches.cloned().collect(),
            workers: self.workers.clone(),
            connection: self.connection.clone(),
            api: self.api.clone(),
            health: self.health.clone(),
        };
        let (sender, known) = oneshot::channel();
        tokio::spawn(optional.follow(sender));
        // The sender is only ever dropped.
        let _ = known.await;
    }

    /// A leader that loses the lease drops its work and stands again; its endpoints stay up. One
    /// that can list no kind at all hands the lease on, and stands again once it can.
    async fn campaign(&self, stop: Stop) {
        let lease = self.flags.lease_name(self.api.operator);
        let (identity, namespace) = (&self.identity, self.lease_namespace());
        let leases = kube::Api::<Lease>::namespaced(self.api.client.clone(), namespace);
        let candidate = Candidate::new(self.api.operator, identity, &lease);
        let mut elector = Elector::new(leases, candidate, &self.leadership);
        let caches = self.caches.all();
        loop {
            metrics::set_leading(&lease, false);
            let standing = async {
                join_all(caches.iter().map(|cache| cache.caught_up())).await;
                sight::regained(caches).await;
                elector.acquire().await;
            };
            tokio::select! {
                biased;
                () = stop.clone() => break,
                () = standing => {}
            }
            metrics::set_leading(&lease, true);
            tracing::info!(identity, "leading, with Lease {namespace}/{lease}");
            // The last leader may have acted on changes that these caches have not seen.
            let term = async {
                tokio::select! {
                    biased;
                    () = stop.clone() => {}
                    () = self.caches.catch_up() => self.lead(stop.clone()).await,
                }
            };
            tokio::select! {
                biased;
                () = elector.keep() => tracing::warn!("lost the lease, so all work has stopped"),
                () = sight::lost(caches) => {
                    tracing::warn!("giving up the lease, as this replica can list no kind at all");
                    metrics::set_leading(&lease, false);
                    elector.release().await;
                }
                () = term => break,
            }
        }
        elector.release().await;
    }

    /// Runs the controllers and tasks until `stop`, then drains. Dropping it aborts them all.
    async fn lead(&self, stop: Stop) {
        let (mut controllers, mut tasks) = (JoinSet::new(), JoinSet::new());
        for worker in &self.workers {
            let (worker, stop) = (worker.clone(), stop.clone());
            controllers.spawn(async move { worker.run(stop).await });
        }
        for task in self.tasks_for(|it| it.when == When::OnLeader) {
            tasks.spawn(task.run());
        }
        stop.await;
        tasks.abort_all();
        if timeout(DRAIN_TIMEOUT, controllers.join_all())
            .await
            .is_err()
        {
            tracing::warn!("abandoned the reconciles that were still running");
        }
    }
}

fn stop_signal() -> Result<Stop> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let signalled = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    };
    Ok(signalled.boxed().shared())
}
