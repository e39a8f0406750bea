//! From start-up to shutdown.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};
use k8s_openapi::api::coordination::v1::Lease;
use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    task::JoinSet,
    time::timeout,
};

use super::{
    client, endpoints,
    flags::Flags,
    optional_kind::OptionalKind,
    preflight::{self, Preflight},
    registry::Registry,
    sight,
    tasks::TaskRunner,
};
use crate::{
    cluster::{
        api::Api,
        cache::Cache,
        caches::{Caches, Narrowing, Share},
        watcher,
    },
    election::{Candidate, Elector, Leadership},
    engine::{Connection, Live, Views, Worker},
    error::{Error, Result},
    health::Health,
    kind::Kind,
    metrics,
    names::{hex_digest, label_value},
    params::needs::Needs,
    reconcile::{access::Access, caller::Environment, settings::OperatorSettings},
    rule::Rule,
    task::When,
    timers::scaled,
    webhook::{self, Served},
};

const OPTIONAL_KIND_WAIT: Duration = Duration::from_secs(20);
/// Leaves time to release the lease within a pod's 30 s of grace.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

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
    tasks: Vec<Arc<TaskRunner>>,
    /// They are filled at once, so that no other kind or permission holds a webhook up.
    webhook_caches: Vec<Arc<Cache>>,
    watched: Mutex<Vec<Arc<Cache>>>,
}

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
    manager
        .webhook_caches
        .iter()
        .for_each(|it| manager.watch(it));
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
    async fn new(mut operator: Registry, flags: Flags) -> Result<(Self, Preflight, Vec<Served>)> {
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
        operator
            .required_kinds()
            .for_each(|it| preflight.require_kind(it));
        let identity = identity()?;
        let agent = format!("{}/{} ({identity})", operator.name, operator.version);
        let connector = client::Connector::new(config, &agent)?;
        let leadership = Arc::new(Leadership::default());
        let api = connector.api(operator.name, None);
        let gate = flags.leader_elect.then(|| leadership.clone());
        let connection = Arc::new(Connection::new(
            connector.api(operator.name, gate),
            api.clone(),
        ));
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
            if spec.settings.status.is_written() {
                preflight.expect_status(spec.kind());
            }
            let (settings, connection) = (settings.clone(), connection.clone());
            let limit = flags.max_concurrent_reconciles.into();
            let worker = Worker::new(name, spec, settings, connection, &mut caches, limit);
            workers.push(worker);
        }

        let mut environment = |needs: &Needs, access: &Access, is_leaders| {
            let views = needs.views().into_iter().map(|view| {
                let limit = needs.limit_of(&view, access);
                let cache = caches.of(
                    &view,
                    Narrowing {
                        limit,
                        ..Narrowing::default()
                    },
                );
                (view, cache)
            });
            let views = Arc::new(Views(views.collect()));
            let environment = Environment {
                operator: settings.clone(),
                cluster: Box::new(Live::ownerless(
                    connection.clone(),
                    views.clone(),
                    is_leaders,
                )),
                access: access.clone(),
            };
            (environment, views)
        };
        let (health, mut tasks) = (Arc::<Health>::default(), Vec::new());
        for (index, task) in operator.tasks.into_iter().enumerate() {
            let (environment, _) =
                environment(&task.needs, &task.access, task.when == When::OnLeader);
            tasks.push(Arc::new(TaskRunner::new(
                task,
                index,
                environment,
                health.clone(),
            )));
        }
        let (mut webhooks, mut webhook_caches) = (Vec::new(), Vec::new());
        for webhook in operator.webhooks {
            let (environment, views) = environment(&webhook.needs, &webhook.access, false);
            webhook_caches.extend(views.0.iter().map(|it| it.1.clone()));
            webhooks.push(Served::new(webhook, environment));
        }

        let manager = Self {
            flags,
            api,
            connection,
            identity,
            leadership,
            health,
            caches,
            optional_kinds,
            workers,
            tasks,
            webhook_caches,
            watched: Mutex::default(),
        };
        manager.require_own_permissions(&mut preflight);
        Ok((manager, preflight, webhooks))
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

    async fn work(&self, preflight: Preflight, stop: Stop) {
        tokio::select! {
            () = self.get_ready(preflight) => {}
            () = stop.clone() => return,
        }
        for task in self.tasks_for(|it| matches!(it, When::OnEveryReplica | When::ReadinessCheck)) {
            tokio::spawn(task.run());
        }
        match self.flags.leader_elect {
            true => self.campaign(stop).await,
            false => self.lead(stop).await,
        }
    }

    fn tasks_for(&self, is_now: fn(When) -> bool) -> impl Iterator<Item = Arc<TaskRunner>> {
        (self.tasks.iter())
            .filter(move |it| is_now(it.when()))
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
        required.clone().for_each(|cache| self.watch(cache));
        join_all(self.optional_kinds.iter().map(|it| self.follow(it))).await;
        join_all(required.map(|cache| cache.synced())).await;
        self.health.report(preflight::TOPIC, Vec::new());
        let start_up = self.tasks_for(|it| matches!(it, When::StartUp(_)));
        JoinSet::from_iter(start_up.map(TaskRunner::run))
            .join_all()
            .await;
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
        for task in self.tasks_for(|it| it == When::OnLeader) {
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

/// The pod's name, and something random so that a restart is a different holder of the lease.
fn identity() -> Result<String> {
    let random = generate::<[u8; 16]>(&SystemRandom::new());
    let random = random.map_err(|_| Error::terminal("the system has no randomness"))?;
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "local".to_owned());
    let (host, random) = (label_value(&host), hex_digest(&random.expose(), 4));
    Ok(format!("{host}_{random}"))
}
