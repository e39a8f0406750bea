//! From start-up to shutdown.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use k8s_openapi::api::coordination::v1::Lease;
use ring::rand::{SystemRandom, generate};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    client, endpoints,
    flags::Flags,
    optional_kind::OptionalKind,
    preflight::{self, Preflight},
    registry::{Registry, Task},
    sight,
};
use crate::{
    cluster::{
        api::Api,
        caches::{Caches, Share},
        watcher,
    },
    election::{Candidate, Elector, Leadership},
    engine::{Connection, Worker},
    error::{Error, Result},
    health::Health,
    kind::Kind,
    metrics,
    names::{hex_digest, label_value},
    panics::caught,
    reconcile::settings::OperatorSettings,
    rule::Rule,
    timers::scaled,
    webhook,
};

const OPTIONAL_KIND_WAIT: Duration = Duration::from_secs(20);
/// Leaves time to release the lease within a pod's 30 s of grace.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
const TASK_RESTART_DELAY: Duration = Duration::from_secs(5);

type Stop = Shared<BoxFuture<'static, ()>>;

struct Manager {
    flags: Flags,
    /// For what every replica does. The controllers' own client writes only on the leader.
    api: Api,
    connection: Arc<Connection>,
    identity: String,
    leadership: Arc<Leadership>,
    health: Arc<Health>,
    caches: Caches,
    optional_kinds: Vec<Kind>,
    workers: Vec<Arc<Worker>>,
    tasks: Arc<[Task]>,
}

pub(super) async fn run(mut operator: Registry, flags: Flags) -> Result<()> {
    let stop = stop_signal()?;
    tracing::info!(version = operator.version, "starting {}", operator.name);
    let webhooks = std::mem::take(&mut operator.webhooks);
    let (manager, preflight) = Manager::new(operator, flags).await?;
    manager.health.hold(preflight::TOPIC, "starting");
    let options = manager.flags.webhook_options();
    webhook::start(webhooks, options, &manager.api, &manager.health).await?;
    endpoints::serve_probes(&manager.flags, manager.health.clone()).await?;
    endpoints::serve_metrics(&manager.flags, &manager.api, &manager.workers).await?;

    tokio::select! {
        () = manager.get_ready(preflight) => {}
        () = stop.clone() => return Ok(()),
    }
    if manager.flags.leader_elect {
        manager.campaign(stop).await;
    } else {
        manager.lead(stop).await;
    }
    tracing::info!("stopped");
    Ok(())
}

impl Manager {
    async fn new(mut operator: Registry, flags: Flags) -> Result<(Self, Preflight)> {
        let config = client::config().await?;
        let optional_kinds = operator.optional_kinds();
        let mut preflight = Preflight::new(config.cluster_url.to_string(), optional_kinds.clone());
        let share = Share {
            watched_namespaces: flags.watch_namespace.clone(),
            read_namespaces: flags.read_namespace.clone(),
            own_namespace: config.default_namespace.clone(),
            selector: flags.watch_selector.clone(),
        };
        for rule in operator.all_rules() {
            preflight.require_where_watched(&rule, &share);
        }
        let identity = identity()?;
        let agent = format!("{}/{} ({identity})", operator.name, operator.version);
        let connector = client::Connector::new(config, &agent)?;
        let leadership = Arc::new(Leadership::default());
        let api = connector.api(operator.name, None);
        let gate = flags.leader_elect.then(|| leadership.clone());
        let connection = Arc::new(Connection::new(connector.api(operator.name, gate)));
        let settings = Arc::new(OperatorSettings {
            name: operator.name,
            identity: identity.clone(),
            namespace: share.own_namespace.clone(),
            states: std::mem::take(&mut operator.states),
            reconcile_timeout: Duration::from_secs(flags.reconcile_timeout.into()),
            resync_period: Some(Duration::from_secs(flags.resync_period.into()))
                .filter(|it| !it.is_zero()),
            selector_labels: flags.selector_labels(),
        });
        let mut caches = Caches::new(operator.name, share);

        let names = operator.controller_names();
        let mut workers = Vec::new();
        for (name, spec) in names.into_iter().zip(operator.controllers) {
            for kind in spec.required_kinds() {
                preflight.require_kind(kind);
            }
            if spec.settings.status.is_written() {
                preflight.expect_status(spec.kind());
            }
            let (settings, connection) = (settings.clone(), connection.clone());
            let limit = flags.max_concurrent_reconciles.into();
            let worker = Worker::new(name, spec, settings, connection, &mut caches, limit);
            workers.push(worker);
        }

        let manager = Self {
            flags,
            api,
            connection,
            identity,
            leadership,
            health: Arc::default(),
            caches,
            optional_kinds,
            workers,
            tasks: operator.tasks.into(),
        };
        manager.require_own_permissions(&mut preflight);
        Ok((manager, preflight))
    }

    fn require_own_permissions(&self, preflight: &mut Preflight) {
        if self.flags.leader_elect {
            let leases = Rule::new(
                "coordination.k8s.io",
                "leases",
                &["create", "get", "update"],
            );
            let cure = "grant it with a Role there, or run one replica without --leader-elect";
            preflight.require(&leases, self.lease_namespace(), cure);
        }
        if self.flags.serves_secure_metrics() {
            let cure = "grant it with a ClusterRole, or pass --metrics-secure=false";
            for (group, resource) in [
                ("authentication.k8s.io", "tokenreviews"),
                ("authorization.k8s.io", "subjectaccessreviews"),
            ] {
                preflight.require(&Rule::new(group, resource, &["create"]), "", cure);
            }
        }
    }

    fn lease_namespace(&self) -> &str {
        let chosen = self.flags.leader_election_namespace.as_deref();
        chosen.unwrap_or(self.api.client.default_namespace())
    }

    /// Every replica fills its caches, so that one that cannot is unready before it leads.
    async fn get_ready(&self, mut preflight: Preflight) {
        let with_status = preflight.pass(&self.api, &self.health).await;
        *self.connection.kinds_with_status.lock() = with_status;
        let (api, health) = (self.api.clone(), self.health.clone());
        tokio::spawn(preflight.follow_subresources(api, health, self.connection.clone()));
        tokio::spawn(sight::report(
            self.caches.all().to_vec(),
            self.health.clone(),
        ));
        self.health.hold(preflight::TOPIC, "filling the caches");
        let required = self.caches.all().iter();
        let required = required.filter(|it| !self.optional_kinds.contains(&it.kind));
        for cache in required.clone() {
            let (cache, api, health) = (cache.clone(), self.api.clone(), self.health.clone());
            tokio::spawn(async move { watcher::run(&cache, &api, &health).await });
        }
        join_all(self.optional_kinds.iter().map(|it| self.follow(it))).await;
        join_all(required.map(|cache| cache.synced())).await;
        self.health.report(preflight::TOPIC, Vec::new());
        match self.flags.watch_namespace.join(", ").as_str() {
            "" => tracing::info!("ready, watching all namespaces"),
            namespaces => tracing::info!("ready, watching {namespaces}"),
        }
    }

    /// Returns once it is known whether an optional kind is there, or it has had its time.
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
        if tokio::time::timeout(scaled(OPTIONAL_KIND_WAIT), known)
            .await
            .is_err()
        {
            let plural = kind.qualified_plural();
            tracing::warn!("{plural} does not answer; doing without it until it does");
        }
    }

    /// A leader that loses the lease drops its work and stands again; its endpoints stay up. One
    /// that cannot see the cluster hands the lease on, and stands again once it can.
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
                kinds = sight::lost(caches) => {
                    tracing::warn!("giving up the lease, as this replica cannot see {kinds}");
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
        for index in 0..self.tasks.len() {
            let (all, client) = (self.tasks.clone(), self.connection.api.client.clone());
            tasks.spawn(async move { supervise(&all[index], client).await });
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

async fn supervise(task: &Task, client: kube::Client) {
    loop {
        match caught(async { task(client.clone()).await }).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => tracing::error!("a leader task failed: {error}"),
            Err(panic) => tracing::error!("a leader task {panic}"),
        }
        sleep(TASK_RESTART_DELAY).await;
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

/// The pod's name, and something random so that a restart is a different holder of the lease.
fn identity() -> Result<String> {
    let random = generate::<[u8; 16]>(&SystemRandom::new());
    let random = random.map_err(|_| Error::terminal("the system has no randomness"))?;
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "local".to_owned());
    let (host, random) = (label_value(&host), hex_digest(&random.expose(), 4));
    Ok(format!("{host}_{random}"))
}
