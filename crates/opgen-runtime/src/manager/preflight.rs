//! Checks that every kind is served and every permission granted, and says what is not.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::discovery::{Resources, in_time};
use crate::{
    cluster::{api::Api, caches::InstallScope},
    decisions::status::missing_subresource,
    engine::{Connection, Served},
    model::{
        error::Error,
        kind::{Kind, qualified},
        rule::Rule,
    },
    system::debug_switches::is_explore_worker,
    telemetry::health::Health,
};

pub(super) const TOPIC: &str = "start-up";
const RETRY_EVERY: Duration = Duration::from_secs(1);
const PARALLEL_REVIEWS: usize = 8;

pub(super) struct Preflight {
    kinds: Vec<Kind>,
    /// Those of them whose status the operator writes.
    reported_on: Vec<Kind>,
    /// Their permissions matter only while they are served.
    optional_kinds: Vec<Kind>,
    /// Whether the last check left out kinds whose API group did not answer.
    has_unanswered: AtomicBool,
    server: String,
    permissions: BTreeSet<Permission>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Permission {
    group: String,
    resource: String,
    non_resource: bool,
    /// Empty for the whole cluster.
    namespace: String,
    /// Empty for all.
    name: String,
    cure: &'static str,
    verb: String,
}

impl Preflight {
    pub fn new(server: String, optional_kinds: Vec<Kind>) -> Self {
        Self {
            kinds: Vec::new(),
            reported_on: Vec::new(),
            optional_kinds,
            has_unanswered: AtomicBool::new(false),
            server,
            permissions: BTreeSet::new(),
        }
    }

    pub fn require_kind(&mut self, kind: &Kind) {
        if !self.kinds.contains(kind) {
            self.kinds.push(kind.clone());
        }
    }

    pub fn expect_status(&mut self, kind: &Kind) {
        self.reported_on.push(kind.clone());
    }

    /// Requires a controller's rule in each watched namespace, or in all if none is named.
    pub fn require_where_watched(&mut self, rule: &Rule, scope: &InstallScope) {
        let watched = &scope.watched_namespaces;
        if let Some(namespace) = rule.described.limit.only_namespace(&scope.own_namespace) {
            let cure = "grant it with a Role there (`opgen gen`, then deploy again)";
            self.require(rule, namespace, cure);
        } else if rule.described.cluster_wide {
            let cure = "grant it with a ClusterRole (`opgen gen`, then deploy again)";
            self.require(rule, "", cure);
        } else if watched.is_empty() {
            let cure = "grant it with a ClusterRole (`opgen gen`, then deploy again), or set \
                        WATCH_NAMESPACE to the namespaces where the operator has a Role";
            self.require(rule, "", cure);
        } else {
            let cure = "grant it with a Role there (`opgen gen`, then deploy again), or take that \
                        namespace out of WATCH_NAMESPACE";
            for namespace in watched {
                self.require(rule, namespace, cure);
            }
            let cure = "grant it with a Role there (the chart's readNamespaces), or take that \
                        namespace out of --read-namespace";
            for namespace in scope
                .read_namespaces
                .iter()
                .filter(|_| rule.described.reads_by_name)
            {
                self.require(rule, namespace, cure);
            }
        }
    }

    pub fn require(&mut self, rule: &Rule, namespace: &str, cure: &'static str) {
        if is_explore_worker() {
            return;
        }
        for name in rule
            .described
            .limit
            .names
            .as_deref()
            .unwrap_or(&[String::new()])
        {
            self.permissions
                .extend(rule.described.verbs.iter().map(|verb| Permission {
                    group: rule.described.group.clone(),
                    resource: rule.described.resource.clone(),
                    non_resource: rule.described.non_resource,
                    namespace: namespace.to_owned(),
                    name: name.clone(),
                    cure,
                    verb: verb.clone(),
                }));
        }
    }

    /// Waits until all is in place, and returns the kinds that have a status subresource.
    pub async fn pass(&mut self, api: &Api, health: &Health) -> Vec<Kind> {
        loop {
            let problems = match self.check(api).await {
                Ok((problems, with_status)) if problems.is_empty() => return with_status,
                Ok((problems, _)) => problems,
                Err(error) => vec![format!(
                    "cannot use the API server at {}: {error}; check that the cluster is running \
                     and that KUBECONFIG and its current context are the right ones",
                    self.server
                )],
            };
            health.report(TOPIC, problems);
            sleep(RETRY_EVERY).await;
        }
    }

    /// Keeps the operator unready while a status cannot be written. Children can, so it still runs.
    pub async fn follow_subresources(
        self,
        api: Api,
        health: Arc<Health>,
        connection: Arc<Connection>,
    ) {
        loop {
            let with_status = connection.kinds_with_status.lock().clone();
            let missing = self
                .reported_on
                .iter()
                .filter(|kind| !with_status.contains(kind));
            let problems = Vec::from_iter(missing.map(missing_subresource));
            let is_in_order = problems.is_empty() && !self.has_unanswered.load(Ordering::Relaxed);
            health.report("subresources", problems);
            if is_in_order {
                connection.rediscover_required.notified().await;
            }
            sleep(RETRY_EVERY).await;
            if let Ok((problems, with_status)) = self.check_kinds(&api).await
                && problems.is_empty()
            {
                *connection.kinds_with_status.lock() = with_status;
            }
        }
    }

    async fn check(&mut self, api: &Api) -> Result<(Vec<String>, Vec<Kind>), Error> {
        let ((mut problems, with_status), denied) =
            tokio::try_join!(self.check_kinds(api), self.denied(api))?;
        self.permissions = denied;
        for kind in &self.optional_kinds {
            let is_on_it = |permission: &Permission| {
                permission.group == kind.group()
                    && permission.resource.split('/').next() == Some(&kind.resource.plural)
            };
            if self.permissions.iter().any(is_on_it)
                && !discover(api, kind)
                    .await?
                    .is_some_and(|found| found.serves(kind) != Served::No)
            {
                self.permissions.retain(|permission| !is_on_it(permission));
            }
        }
        problems.extend(self.denials());
        Ok((problems, with_status))
    }

    async fn check_kinds(&self, api: &Api) -> Result<(Vec<String>, Vec<Kind>), Error> {
        let mut problems = Vec::new();
        let mut with_status = Vec::new();
        let mut served = BTreeMap::new();
        for kind in &self.kinds {
            let version = &kind.resource.api_version;
            if !served.contains_key(version) {
                served.insert(version, discover(api, kind).await?);
            }
            // The reconciles that use it will wait for it, and the others need not.
            let Some(Some(resources)) = served.get(version) else {
                continue;
            };
            let found = resources.serves(kind);
            if found == Served::No {
                problems.push(format!(
                    "the cluster does not serve {} in {version}; install its CRD ({})",
                    kind.name(),
                    "`make install` does that for this operator's own kinds"
                ));
            } else if found == Served::WithStatus {
                with_status.push(kind.clone());
            }
        }
        self.has_unanswered
            .store(served.values().any(Option::is_none), Ordering::Relaxed);
        Ok((problems, with_status))
    }

    async fn denied(&self, api: &Api) -> Result<BTreeSet<Permission>, Error> {
        let reviews = stream::iter(self.permissions.clone()).map(|permission| async {
            let allowed = in_time(review(api, &permission)).await?;
            Ok::<_, Error>((!allowed).then_some(permission))
        });
        let denied: Vec<_> = reviews.buffered(PARALLEL_REVIEWS).try_collect().await?;
        Ok(denied.into_iter().flatten().collect())
    }

    /// One line for each resource and scope.
    fn denials(&self) -> Vec<String> {
        let mut verbs: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for permission in &self.permissions {
            let target = format!(
                "{} {}",
                qualified(&permission.resource, &permission.group),
                permission.name
            );
            let key = (
                target.trim_end().to_owned(),
                &permission.namespace,
                permission.cure,
            );
            verbs.entry(key).or_default().push(&permission.verb);
        }
        let lines = verbs
            .into_iter()
            .map(|((resource, namespace, cure), verbs)| {
                let scope = match namespace.as_str() {
                    "" => "cluster-wide".to_owned(),
                    namespace => format!("in namespace {namespace}"),
                };
                let verbs = verbs.join(", ");
                format!("missing permission to {verbs} {resource} {scope}; {cure}")
            });
        lines.collect()
    }
}

/// `None` if the server answers, but not for that API group, as when its APIService is down.
async fn discover(api: &Api, kind: &Kind) -> Result<Option<Resources>, Error> {
    match Resources::beside(api, kind).await {
        Ok(resources) => Ok(Some(resources)),
        Err(error)
            if kind.group().contains('.') && error.details.code.is_none_or(|code| code >= 500) =>
        {
            in_time(api.client.list_core_api_versions())
                .await
                .map(|_| None)
        }
        Err(error) => Err(error),
    }
}

async fn review(api: &Api, permission: &Permission) -> kube::Result<bool> {
    let whole = permission.resource.as_str();
    let (resource, subresource) = whole.split_once('/').unwrap_or((whole, ""));
    let spec = if permission.non_resource {
        json!({"nonResourceAttributes": {"path": whole, "verb": permission.verb}})
    } else {
        json!({"resourceAttributes": {
            "group": permission.group,
            "resource": resource,
            "subresource": subresource,
            "namespace": permission.namespace,
            "name": permission.name,
            "verb": permission.verb,
        }})
    };
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    let answer: Value = api.post(path, &json!({"spec": spec})).await?;
    Ok(answer["status"]["allowed"] == true)
}
