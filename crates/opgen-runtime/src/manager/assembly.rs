//! From the registrations and the flags to the parts of the process. Nothing here starts them.

use std::sync::Arc;

use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};

use super::{client, flags::Flags, preflight::Preflight, tasks::TaskRunner};
use crate::{
    cluster::{api::Api, cache::Cache, caches::Caches},
    election::Leadership,
    engine::{Connection, Live, Views, Worker},
    error::{Error, Result},
    health::Health,
    kind::Kind,
    names::{hex_digest, label_value},
    params::needs::Needs,
    reconcile::{access::Access, caller::Environment},
    registry::Registry,
    rule::Rule,
    task::When,
    webhook::Served,
};

pub(super) struct Manager {
    pub flags: Flags,
    /// For what every replica does. The controllers' own client writes only on the leader.
    pub api: Api,
    pub connection: Arc<Connection>,
    pub identity: String,
    pub leadership: Arc<Leadership>,
    pub health: Arc<Health>,
    pub caches: Caches,
    pub optional_kinds: Vec<Kind>,
    pub workers: Vec<Arc<Worker>>,
    pub tasks: Vec<Arc<TaskRunner>>,
    /// Those of the webhooks and start-up functions, which no other kind or permission may hold up.
    pub early_caches: Vec<Arc<Cache>>,
    pub watched: Mutex<Vec<Arc<Cache>>>,
}

impl Manager {
    pub async fn new(
        mut operator: Registry,
        flags: Flags,
    ) -> Result<(Self, Preflight, Vec<Served>)> {
        let config = client::config(None)?;
        let optional_kinds = operator.optional_kinds();
        let mut preflight = Preflight::new(config.cluster_url.to_string(), optional_kinds.clone());
        let share = flags.share(&config.default_namespace);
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
        let settings = Arc::new(flags.settings(&mut operator, &identity, &share));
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

        let environment = |views, needs: &Needs, access: &Access, is_leaders| Environment {
            operator: settings.clone(),
            cluster: Box::new(Live::ownerless(connection.clone(), views, is_leaders)),
            access: access.clone(),
            states: needs.states.clone(),
            views: needs.views(),
        };
        let mut early_caches = Vec::new();
        let (health, mut tasks) = (Arc::<Health>::default(), Vec::new());
        for (index, task) in operator.tasks.into_iter().enumerate() {
            let views = Arc::new(Views::of(&task.needs, &task.access, &mut caches));
            if task.starts_at_once() {
                early_caches.extend(views.0.iter().map(|it| it.1.clone()));
            }
            let environment = environment(
                views,
                &task.needs,
                &task.access,
                task.when == When::OnLeader,
            );
            let runner = TaskRunner::new(task, index, environment, health.clone());
            tasks.push(Arc::new(runner));
        }
        let mut webhooks = Vec::new();
        for webhook in operator.webhooks {
            let views = Arc::new(Views::of(&webhook.needs, &webhook.access, &mut caches));
            early_caches.extend(views.0.iter().map(|it| it.1.clone()));
            let environment = environment(views, &webhook.needs, &webhook.access, false);
            webhooks.push(Served::new(webhook, environment));
        }

        *connection.caches.lock() = caches.all().to_vec();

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
            early_caches,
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

    pub fn lease_namespace(&self) -> &str {
        let chosen = self.flags.leader_election_namespace.as_deref();
        chosen.unwrap_or(self.api.client.default_namespace())
    }
}

/// The pod's name, and something random so that a restart is a different holder of the lease.
fn identity() -> Result<String> {
    let random = generate::<[u8; 16]>(&SystemRandom::new());
    let random = random.map_err(|_| Error::terminal("the system has no randomness"))?;
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "local".to_owned());
    let (host, random) = (label_value(&host), hex_digest(&random.expose(), 4));
    Ok(format!("{host}_{random}"))
}
