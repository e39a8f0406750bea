//! From the registrations and the options to the parts of a running operator. Nothing here starts them.

use std::sync::Arc;

use kube::Config;
use ring::rand::{SystemRandom, generate};

use super::{
    client::Connector, election::Leadership, options::Options, preflight::Preflight,
    tasks::TaskRunner,
};
use crate::{
    cluster::{
        api::Api,
        caches::{Caches, SharedCache},
    },
    engine::{Connection, ControllerLoop, Controllers, Live, Views},
    model::{
        error::{Error, Result},
        kind::Kind,
        names::{hex_digest, label_value},
        rule::Rule,
    },
    params::needs::Needs,
    reconcile::{access::Access, caller::Environment},
    registry::{Registry, task::When},
    system::background::Background,
    telemetry::health::Health,
    webhook::ServedWebhook,
};

pub(super) struct Manager {
    pub options: Options,
    /// The client for what every replica does. That of the controllers writes only on the leader.
    pub api: Api,
    pub connection: Arc<Connection>,
    /// The name of this replica in the Lease and in Events.
    pub identity: String,
    pub leadership: Arc<Leadership>,
    pub health: Arc<Health>,
    pub background: Background,
    pub optional_kinds: Vec<Kind>,
    pub controllers: Arc<Controllers>,
    pub loops: Vec<Arc<ControllerLoop>>,
    pub tasks: Vec<Arc<TaskRunner>>,
    /// The caches of the webhooks and start-up functions, which no other kind or permission may hold up.
    pub early_caches: Vec<SharedCache>,
}

impl Manager {
    pub fn new(
        mut operator: Registry,
        config: Config,
        options: Options,
    ) -> Result<(Self, Preflight, Vec<ServedWebhook>)> {
        let optional_kinds = operator.optional_kinds();
        let mut preflight = Preflight::new(config.cluster_url.to_string(), optional_kinds.clone());
        let scope = options.install_scope(&config.default_namespace);
        for rule in operator.all_rules() {
            preflight.require_where_watched(&rule, &scope);
        }
        for kind in operator.required_kinds() {
            preflight.require_kind(kind);
        }
        let identity = identity()?;
        let agent = format!("{}/{} ({identity})", operator.name, operator.version);
        let connector = Connector::new(config, &agent)?;
        let leadership = Arc::new(Leadership::default());
        let api = connector.api(operator.name, None);
        let gate = options.leader_elect.then(|| leadership.clone());
        let settings = Arc::new(options.settings(&mut operator, &identity, &scope));
        let connection = Arc::new(Connection::new(
            connector.api(operator.name, gate),
            api.clone(),
            Caches::new(operator.name, scope),
        ));

        let controllers = Arc::<Controllers>::default();
        let mut loops = Vec::new();
        for spec in operator.controllers {
            if spec.settings.status.is_written() {
                preflight.expect_status(spec.kind());
            }
            loops.push(ControllerLoop::new(
                spec,
                settings.clone(),
                connection.clone(),
                controllers.clone(),
                options.max_concurrent_reconciles.into(),
            ));
        }

        let environment = |views: Views, needs: &Needs, access: &Access, needs_leadership| {
            let cluster = Live::ownerless(
                connection.clone(),
                controllers.clone(),
                views.into(),
                needs_leadership,
            );
            Environment {
                operator: settings.clone(),
                cluster: Arc::new(cluster),
                access: access.clone(),
                states: needs.states.clone(),
                views: needs.views(),
            }
        };
        let health = Arc::<Health>::default();
        let mut early_caches = Vec::new();
        let mut tasks = Vec::new();
        for (index, task) in operator.tasks.into_iter().enumerate() {
            let views = Views::of(&task.needs, &task.access, &connection.caches);
            if task.starts_at_once() {
                early_caches.extend(views.caches().cloned());
            }
            let environment = environment(
                views,
                &task.needs,
                &task.access,
                task.when == When::OnLeader,
            );
            tasks.push(Arc::new(TaskRunner::new(
                task,
                index,
                environment,
                health.clone(),
            )));
        }
        let mut webhooks = Vec::new();
        for webhook in operator.webhooks {
            let views = Views::of(&webhook.needs, &webhook.access, &connection.caches);
            early_caches.extend(views.caches().cloned());
            let environment = environment(views, &webhook.needs, &webhook.access, false);
            webhooks.push(ServedWebhook::new(webhook, environment));
        }

        let manager = Self {
            options,
            api,
            connection,
            identity,
            leadership,
            health,
            background: Background::new(),
            optional_kinds,
            controllers,
            loops,
            tasks,
            early_caches,
        };
        manager.require_own_permissions(&mut preflight);
        Ok((manager, preflight, webhooks))
    }

    fn require_own_permissions(&self, preflight: &mut Preflight) {
        if self.options.leader_elect {
            let leases = Rule::new(
                "coordination.k8s.io",
                "leases",
                &["create", "get", "update"],
            );
            let cure = "grant it with a Role there, or run one replica without --leader-elect";
            preflight.require(&leases, self.lease_namespace(), cure);
        }
        if self.options.serves_secure_metrics() {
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
        let chosen = self.options.leader_election_namespace.as_deref();
        chosen.unwrap_or(self.api.client.default_namespace())
    }
}

/// The pod's name, and something random so that a restart is a different holder of the lease.
fn identity() -> Result<String> {
    let random = generate::<[u8; 16]>(&SystemRandom::new());
    let random = random.map_err(|_| Error::terminal("the system has no randomness"))?;
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "local".to_owned());
    let host = label_value(&host);
    let random = hex_digest(&random.expose(), 4);
    Ok(format!("{host}_{random}"))
}
