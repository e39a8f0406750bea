//! The operator's Deployments: their pods, their permissions and their overlap.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Problem,
    objects::why_pod_is_unready,
    permissions::{self, Namespaces, Scope},
    problem::Diagnosis,
};
use crate::{
    cluster::{self, ApiClient},
    diagnostic::Result,
    formats::json::{list, text},
    model::{config::Config, description::Description},
};

struct Install {
    deployment: Value,
    watched: Namespaces,
    read_namespaces: BTreeSet<String>,
    selector: Option<String>,
}

pub fn check(
    api: &ApiClient,
    config: &Config,
    description: &Description,
    diagnosis: &mut Diagnosis,
) {
    const ABSENT: &str = "the operator is not deployed there, or is scaled to 0";
    let mut installs = Vec::new();
    diagnosis.check("pods", "the operator's pods are ready", ABSENT, |found| {
        let path = "/apis/apps/v1/deployments?labelSelector=control-plane%3Dcontroller-manager";
        let running = api.list(path)?.into_iter().filter(|deployment| {
            cluster::is_of_operator(deployment, &config.name) && deployment["spec"]["replicas"] != 0
        });
        installs.extend(running.map(Install::new));
        for install in &installs {
            found.add(
                install.pod_problem(api)?,
                cluster::title(&install.deployment),
            );
        }
        Ok(())
    });
    let why_not_run = "no install of the operator was found";
    diagnosis.check(
        "permissions",
        "its account has the permissions that it declares",
        why_not_run,
        |found| {
            for install in &installs {
                let scope = install.scope();
                let missing = permissions::missing(api, description, &scope)?;
                found.add(missing, format!("{}/{}", scope.home, scope.account));
            }
            Ok(())
        },
    );
    diagnosis.check(
        "overlap",
        "no two installs watch the same objects",
        why_not_run,
        |found| {
            for (index, install) in installs.iter().enumerate() {
                let overlaps = installs[..index]
                    .iter()
                    .filter_map(|other| install.overlap(other));
                found.add(overlaps, cluster::title(&install.deployment));
            }
            Ok(())
        },
    );
}

impl Install {
    fn new(deployment: Value) -> Self {
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let flag = |name: &str| {
            list(&container["args"])
                .iter()
                .rev()
                .find_map(|argument| text(argument).strip_prefix(name))
        };
        let variable = list(&container["env"])
            .iter()
            .rfind(|entry| entry["name"] == "WATCH_NAMESPACE");
        let variable = variable.map(|entry| {
            entry["value"]
                .as_str()
                .unwrap_or(cluster::namespace(&deployment))
        });
        let set_of = |names: Option<&str>| -> BTreeSet<String> {
            let names = names.unwrap_or_default().split(',').map(str::trim);
            names
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect()
        };
        let named = set_of(flag("--watch-namespace=").or(variable));
        Self {
            watched: if named.is_empty() {
                Namespaces::All
            } else {
                Namespaces::Only(named)
            },
            read_namespaces: set_of(flag("--read-namespace=")),
            selector: flag("--watch-selector=").map(str::to_owned),
            deployment,
        }
    }

    fn pods_path(&self) -> String {
        format!(
            "/api/v1/namespaces/{}/pods",
            cluster::namespace(&self.deployment)
        )
    }

    fn pods(&self, api: &ApiClient) -> Result<Vec<Value>> {
        let labels = self.deployment["spec"]["selector"]["matchLabels"].as_object();
        let labels = labels.into_iter().flatten();
        let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}%3D{}", text(value))));
        api.list(&format!(
            "{}?labelSelector={}",
            self.pods_path(),
            labels.join(",")
        ))
    }

    /// A pod with webhooks is `Ready` as soon as it serves them, so its `/readyz` is asked for the rest.
    fn hidden_problem(&self, api: &ApiClient) -> Result<Option<Problem>> {
        let containers = list(&self.deployment["spec"]["template"]["spec"]["containers"]);
        let probe =
            |container: &Value| text(&container["readinessProbe"]["httpGet"]["path"]).to_owned();
        if !containers
            .iter()
            .any(|container| probe(container).ends_with("only=webhooks"))
        {
            return Ok(None);
        }
        let pods = self.pods(api)?;
        let mut serving = pods.iter().filter(|pod| !cluster::is_deleting(pod));
        Ok(serving.find_map(|pod| {
            let why = self.why_not_ready(api, pod)?;
            let cause = format!(
                "{} serves webhooks, but is not ready: {why}",
                cluster::title(pod)
            );
            Some(Problem::new(
                "pods",
                cause,
                "mend what that names; `kubectl logs` on the pod has more",
            ))
        }))
    }

    /// Asks the pod's `/readyz`, through the API server.
    fn why_not_ready(&self, api: &ApiClient, pod: &Value) -> Option<String> {
        let containers = list(&pod["spec"]["containers"]).iter();
        let mut ports = containers.flat_map(|container| list(&container["ports"]));
        let port = ports.find(|port| port["name"] == "health");
        let port = port
            .and_then(|port| port["containerPort"].as_u64())
            .unwrap_or(8081);
        let name = cluster::name(pod);
        api.unavailable_because(&format!("{}/{name}:{port}/proxy/readyz", self.pods_path()))
    }

    /// Quotes the log of a pod that has crashed, for a person. No verdict depends on it.
    fn last_log_line(&self, api: &ApiClient, pod: &Value) -> Option<String> {
        let name = cluster::name(pod);
        let path = format!(
            "{}/{name}/log?container=manager&tailLines=1",
            self.pods_path()
        );
        let line = api.text("GET", &path, &Value::Null).ok()??;
        Some(line.trim().to_owned()).filter(|line| !line.is_empty())
    }

    fn pod_problem(&self, api: &ApiClient) -> Result<Option<Problem>> {
        let Some(mut why) =
            cluster::readiness("apps", "Deployment", true, &self.deployment).why_not_ready()
        else {
            return self.hidden_problem(api);
        };
        let all = self.pods(api)?;
        if let Some((pod, reason)) = all
            .iter()
            .find_map(|pod| Some((pod, why_pod_is_unready(pod)?)))
        {
            why = match self
                .why_not_ready(api, pod)
                .or_else(|| self.last_log_line(api, pod))
            {
                Some(own_words) => format!("{reason}; it says: {own_words}"),
                None => reason,
            };
        }
        let cure = if why.contains("ImagePull") || why.contains("ErrImage") {
            "push that image, or load it with `make kind-load`, or deploy with the right IMG"
        } else {
            "mend what that names; `kubectl describe` and `kubectl logs` on the pod have more"
        };
        Ok(Some(Problem::new(
            "pods",
            format!("{} is not ready: {why}", cluster::title(&self.deployment)),
            cure,
        )))
    }

    fn scope(&self) -> Scope<'_> {
        let account = self.deployment["spec"]["template"]["spec"]["serviceAccountName"].as_str();
        Scope {
            home: cluster::namespace(&self.deployment),
            account: account.unwrap_or("default"),
            watched: &self.watched,
            read: &self.read_namespaces,
        }
    }

    /// Reports two installs that watch the same objects. Different selectors are taken to be disjoint.
    fn overlap(&self, other: &Self) -> Option<Problem> {
        let share_namespaces = match (&self.watched, &other.watched) {
            (Namespaces::Only(ours), Namespaces::Only(theirs)) => !ours.is_disjoint(theirs),
            _ => true,
        };
        let are_sharded =
            self.selector.is_some() && other.selector.is_some() && self.selector != other.selector;
        let [first, second] = [other, self].map(|install| cluster::title(&install.deployment));
        let cure = "uninstall one, or give each its own watchNamespaces or watchSelector";
        (share_namespaces && !are_sharded).then(|| {
            Problem::new(
                "overlap",
                format!("{first} and {second} watch the same objects"),
                cure,
            )
        })
    }
}
