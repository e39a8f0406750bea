//! What a started operator does until it is stopped: it gets ready, stands for election, and leads.

use std::{sync::Arc, time::Duration};

use futures::future::{BoxFuture, Shared, join_all};
use k8s_openapi::api::coordination::v1::Lease;
use tokio::{sync::oneshot, task::JoinSet, time::timeout};

use super::{
    assembly::Manager,
    connectivity,
    election::{Candidate, Elector},
    optional_kind::OptionalKind,
    preflight::{self, Preflight},
    tasks::TaskRunner,
};
use crate::{
    cluster::caches::SharedCache,
    model::kind::Kind,
    registry::task::{Task, When},
};

/// Leaves time to release the lease within a pod's 30 s of grace.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

type Stop = Shared<BoxFuture<'static, ()>>;

impl Manager {
    pub async fn work(&self, preflight: Preflight, stop: Stop) {
        tokio::select! {
            () = self.get_ready(preflight) => {}
            () = stop.clone() => return,
        }
        for task in
            self.tasks_for(|task| matches!(task.when, When::OnEveryReplica | When::ReadinessCheck))
        {
            self.background.spawn(task.run());
        }
        if self.options.leader_elect {
            self.campaign(stop).await
        } else {
            self.lead(stop).await
        }
    }

    fn tasks_for(&self, is_now: fn(&Task) -> bool) -> impl Iterator<Item = Arc<TaskRunner>> {
        self.tasks
            .iter()
            .filter(move |runner| is_now(runner.task()))
            .cloned()
    }

    /// Keeps `cache` filled, unless that is being done.
    pub fn watch(&self, cache: &SharedCache) {
        cache.watch(&self.api, &self.health, &self.background);
    }

    /// Every replica fills its caches, so that one that cannot is unready before it leads.
    async fn get_ready(&self, mut preflight: Preflight) {
        let mut start_up =
            JoinSet::from_iter(self.tasks_for(Task::starts_at_once).map(TaskRunner::run));
        let with_status = preflight.pass(&self.api, &self.health).await;
        *self.connection.kinds_with_status.lock() = with_status;
        let api = self.api.clone();
        let health = self.health.clone();
        self.background
            .spawn(preflight.follow_subresources(api, health, self.connection.clone()));
        self.background.spawn(connectivity::report(
            self.connection.clone(),
            self.optional_kinds.clone(),
            self.health.clone(),
        ));
        self.health.hold(preflight::TOPIC, "filling the caches");
        let mut required = self.connection.caches.all();
        required.retain(|cache| !self.optional_kinds.contains(&cache.kind));
        required.iter().for_each(|cache| self.watch(cache));
        join_all(self.optional_kinds.iter().map(|kind| self.follow(kind))).await;
        join_all(required.iter().map(|cache| cache.synced())).await;
        self.health.report(preflight::TOPIC, Vec::new());
        let later =
            self.tasks_for(|task| matches!(task.when, When::StartUp(_)) && !task.starts_at_once());
        start_up.extend(later.map(TaskRunner::run));
        start_up.join_all().await;
        match self.options.watch_namespace.join(", ").as_str() {
            "" => tracing::info!("ready, watching all namespaces"),
            namespaces => tracing::info!("ready, watching {namespaces}"),
        }
    }

    /// Returns once it is known whether an optional kind is there, or that it does not answer.
    async fn follow(&self, kind: &Kind) {
        let mut caches = self.connection.caches.all();
        caches.retain(|cache| cache.kind == *kind);
        let optional = OptionalKind {
            kind: kind.clone(),
            caches,
            loops: self.loops.clone(),
            connection: self.connection.clone(),
            api: self.api.clone(),
            health: self.health.clone(),
        };
        let (sender, known) = oneshot::channel();
        self.background.spawn(optional.follow(sender));
        // The sender is only ever dropped.
        let _ = known.await;
    }

    /// A leader that loses the lease drops its work and stands again; its endpoints stay up. One
    /// that can list no kind at all hands the lease on, and stands again once it can.
    async fn campaign(&self, stop: Stop) {
        let lease = self.options.lease_name(self.api.operator);
        let identity = &self.identity;
        let namespace = self.lease_namespace();
        let leases = kube::Api::<Lease>::namespaced(self.api.client.clone(), namespace);
        let candidate = Candidate::new(self.api.operator, identity, &lease);
        let mut elector = Elector::new(leases, candidate, &self.leadership);
        let caches = &self.connection.caches;
        loop {
            self.api.metrics.set_leading(&lease, false);
            let standing = async {
                join_all(caches.all().iter().map(|cache| cache.caught_up())).await;
                connectivity::regained(caches).await;
                elector.acquire().await;
            };
            tokio::select! {
                biased;
                () = stop.clone() => break,
                () = standing => {}
            }
            self.api.metrics.set_leading(&lease, true);
            tracing::info!(identity, "leading, with Lease {namespace}/{lease}");
            // The last leader may have made or acted on changes that these caches have not seen yet, so
            // nothing is reconciled until all of them have been listed again.
            let term = async {
                tokio::select! {
                    biased;
                    () = stop.clone() => {}
                    () = caches.relist_all() => self.lead(stop.clone()).await,
                }
            };
            tokio::select! {
                biased;
                () = elector.keep() => tracing::warn!("lost the lease, so all work has stopped"),
                () = connectivity::lost(caches) => {
                    tracing::warn!("giving up the lease, as this replica can list no kind at all");
                    self.api.metrics.set_leading(&lease, false);
                    elector.release().await;
                }
                () = term => break,
            }
        }
        elector.release().await;
    }

    /// Runs the controllers and tasks until `stop`, then drains. Dropping it aborts them all.
    async fn lead(&self, stop: Stop) {
        let mut controllers = JoinSet::new();
        let mut tasks = JoinSet::new();
        for controller in &self.loops {
            let controller = controller.clone();
            let stop = stop.clone();
            controllers.spawn(async move { controller.run(stop).await });
        }
        for task in self.tasks_for(|task| task.when == When::OnLeader) {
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
