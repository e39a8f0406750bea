//! Checks that every kind is served and every permission granted, and says what is not.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{
    cluster::api::{Api, code},
    decisions::status::missing_subresource,
    engine::Connection,
    error::Error,
    health::Health,
    kind::{Kind, qualified},
    rule::Rule,
};

pub(super) const TOPIC: &str = "start-up";
const RETRY_EVERY: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);
const PARALLEL_REVIEWS: usize = 8;

pub(super) struct Preflight {
    kinds: Vec<Kind>,
    /// Those of them whose status the operator writes.
    reported_on: Vec<Kind>,
    server: String,
    permissions: BTreeSet<Permission>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Permission {
    group: String,
    resource: String,
    /// Empty for the whole cluster.
    namespace: String,
    cure: &'static str,
    verb: String,
}

impl Preflight {
    pub fn new(server: String) -> Self {
        Self {
            kinds: Vec::new(),
            reported_on: Vec::new(),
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
    pub fn require_where_watched(&mut self, rule: &Rule, watched: &[String]) {
        if rule.cluster_wide {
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
        }
    }

    pub fn require(&mut self, rule: &Rule, namespace: &str, cure: &'static str) {
        self.permissions
            .extend(rule.verbs.iter().map(|verb| Permission {
                group: rule.group.clone(),
                resource: rule.resource.clone(),
                namespace: namespace.to_owned(),
                cure,
                verb: verb.clone(),
            }));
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
                .filter(|it| !with_status.contains(it));
            let problems = Vec::from_iter(missing.map(missing_subresource));
            let is_in_order = problems.is_empty();
            health.report("subresources", problems);
            if is_in_order {
                connection.discovery_doubted.notified().await;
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
        problems.extend(self.denials());
        Ok((problems, with_status))
    }

    async fn check_kinds(&self, api: &Api) -> Result<(Vec<String>, Vec<Kind>), Error> {
        let (mut problems, mut with_status) = (Vec::new(), Vec::new());
        let mut served = BTreeMap::new();
        for kind in &self.kinds {
            let version = &kind.resource.api_version;
            if !served.contains_key(version) {
                served.insert(version, in_time(discover(api, kind)).await?);
            }
            let has = |suffix: &str| {
                let name = format!("{}{suffix}", kind.resource.plural);
                served.get(version).is_some_and(|all| all.contains(&name))
            };
            if !has("") {
                problems.push(format!(
                    "the cluster does not serve {} in {version}; install its CRD ({})",
                    kind.name(),
                    "`make install` does that for this operator's own kinds"
                ));
            } else if has("/status") {
                with_status.push(kind.clone());
            }
        }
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
        for it in &self.permissions {
            let key = (qualified(&it.resource, &it.group), &it.namespace, it.cure);
            verbs.entry(key).or_default().push(&it.verb);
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

async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    let answer = timeout(REQUEST_TIMEOUT, request).await;
    Ok(answer.map_err(|_| Error::retry("it does not answer"))??)
}

/// The resources and subresources in the group and version of `kind`.
async fn discover(api: &Api, kind: &Kind) -> kube::Result<Vec<String>> {
    let version = &kind.resource.api_version;
    let list = match kind.group() {
        "" => api.client.list_core_api_resources(version).await,
        _ => api.client.list_api_group_resources(version).await,
    };
    match list {
        Err(error) if code(&error) == Some(404) => Ok(Vec::new()),
        list => Ok(list?.resources.into_iter().map(|it| it.name).collect()),
    }
}

async fn review(api: &Api, permission: &Permission) -> kube::Result<bool> {
    let whole = permission.resource.as_str();
    let (resource, subresource) = whole.split_once('/').unwrap_or((whole, ""));
    let review = json!({"spec": {"resourceAttributes": {
        "group": permission.group,
        "resource": resource,
        "subresource": subresource,
        "namespace": permission.namespace,
        "verb": permission.verb,
    }}});
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    let answer: Value = api.post(path, &review).await?;
    Ok(answer["status"]["allowed"] == true)
}
