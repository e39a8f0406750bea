//! The administrator of one schedule's namespace.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client, Config,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams,
        Preconditions,
    },
    config::Kubeconfig,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    cast::Cast,
    history::{History, Version, latest},
};
use crate::{PATIENCE, operators::custom, workshop::pod};

pub(super) const POLL: Duration = Duration::from_millis(100);

pub(super) struct Admin {
    cast: Cast,
    pub(super) ledgers: Api<DynamicObject>,
    pub(super) maps: Api<DynamicObject>,
    pub(super) secrets: Api<DynamicObject>,
    pub(super) entries: Api<DynamicObject>,
    deployments: Api<DynamicObject>,
    pods: Api<DynamicObject>,
    accounts: Api<DynamicObject>,
    leases: Api<Lease>,
}

impl Admin {
    pub(super) async fn new(kubeconfig: &std::path::Path, namespace: &str, cast: Cast) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await;
        let client = Client::try_from(config.unwrap()).unwrap();
        let resource =
            |group, kind: &str| ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        let namespaces = Api::all_with(client.clone(), &resource("", "Namespace"));
        apply(&namespaces, core("Namespace", namespace)).await;
        let api = |group, kind: &str| {
            Api::namespaced_with(client.clone(), namespace, &resource(group, kind))
        };
        Self {
            cast,
            ledgers: api("annex.example.com", &cast.kind()),
            deployments: api("apps", "Deployment"),
            pods: api("", "Pod"),
            accounts: api("", "ServiceAccount"),
            maps: api("", "ConfigMap"),
            secrets: api("", "Secret"),
            entries: api("annex.example.com", "Entry"),
            leases: Api::namespaced(client.clone(), namespace),
        }
    }

    /// Follows every kind that the cast writes to, and makes the objects that are not its children.
    pub(super) async fn set_the_stage(&self, history: &History) {
        for api in [&self.ledgers, &self.maps, &self.secrets] {
            history.follow(api).await;
        }
        set_level(&self.entries, "Low").await;
        if self.cast == Cast::Journal {
            history.follow(&self.deployments).await;
            history.follow(&self.pods).await;
            apply(&self.accounts, core("ServiceAccount", "default")).await;
            apply(&self.maps, core("ConfigMap", "shared")).await;
            apply(&self.deployments, paused_deployment("scaled")).await;
            self.litter().await;
        }
    }

    pub(super) async fn litter(&self) {
        if self.cast == Cast::Journal {
            apply(&self.maps, core("ConfigMap", "scrap")).await;
            apply(&self.pods, pod("lodger")).await;
        }
    }

    /// Returns the spec that is now wanted: null if the owner is held by its finalizer, and will go.
    pub(super) async fn apply_spec(&self, name: &str, mut spec: Value, serial: usize) -> Value {
        if self.cast == Cast::Journal {
            spec["serial"] = serial.into();
        }
        let stored = apply(
            &self.ledgers,
            custom("annex", &self.cast.kind(), name, spec.clone()),
        )
        .await;
        match stored.metadata.deletion_timestamp {
            Some(_) => Value::Null,
            None => spec,
        }
    }

    /// What docs/guarantees.md tells a person to do about a managed child that a late create has left.
    pub(super) async fn delete_strays(&self, history: &History) {
        let versions = history.versions();
        let is_gone = |uid: &Value| {
            let is_its_end = |it: &Version| it.name() == "ledger" && it.is_deletion;
            versions
                .iter()
                .any(|it| is_its_end(it) && it.ledger_uid() == uid)
        };
        for (api, name) in [
            (&self.maps, "main"),
            (&self.maps, "listed"),
            (&self.maps, "extra"),
            (&self.secrets, "password"),
        ] {
            let is_stray =
                |child: &&Version| is_gone(child.ledger_uid()) && !child.awaits_adoption();
            if let Some(stray) = latest(&versions, name).filter(is_stray) {
                let uid = stray.object["metadata"]["uid"].as_str().map(str::to_owned);
                let only_it = Preconditions {
                    uid,
                    resource_version: None,
                };
                // The history may lag behind an earlier delete of it.
                let _ = api
                    .delete(name, &DeleteParams::default().preconditions(only_it))
                    .await;
            }
        }
    }

    pub(super) async fn leader(&self) -> Option<usize> {
        let lease = self.leases.get_opt("annex-operator").await.unwrap()?;
        lease.spec?.holder_identity?.split('_').next()?.parse().ok()
    }

    /// A watch keeps its order, so the history is whole once it has these.
    pub(super) async fn mark_the_end(&self, history: &History) {
        let spec = super::schedule::Spec::default().at_speed(1);
        self.apply_spec("end", spec, 0).await;
        apply(&self.maps, core("ConfigMap", "end")).await;
        apply(&self.secrets, core("Secret", "end")).await;
        let mut kinds = vec![
            self.cast.kind(),
            "ConfigMap".to_owned(),
            "Secret".to_owned(),
        ];
        if self.cast == Cast::Journal {
            apply(&self.deployments, paused_deployment("end")).await;
            apply(&self.pods, pod("end")).await;
            kinds.extend(["Deployment", "Pod"].map(str::to_owned));
        }
        let is_marked = |kind: &String| {
            history.with(|all| {
                all.iter()
                    .any(|it| it.name() == "end" && it.object["kind"] == *kind)
            })
        };
        wait_for(async || kinds.iter().all(is_marked)).await;
    }
}

pub(super) async fn set_level(entries: &Api<DynamicObject>, level: &str) {
    let entry = custom("annex", "Entry", "entry", json!({"level": level}));
    apply(entries, entry).await;
}

fn core(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
}

/// It makes no pods.
fn paused_deployment(name: &str) -> Value {
    let (pod, selector) = (pod(name), json!({"matchLabels": {"app": name}}));
    let template = json!({"metadata": pod["metadata"], "spec": pod["spec"]});
    let spec = json!({"paused": true, "replicas": 0, "selector": selector, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

async fn apply(api: &Api<DynamicObject>, object: Value) -> DynamicObject {
    let name = object["metadata"]["name"].as_str().unwrap();
    let (params, patch) = (
        PatchParams::apply("campaign").force(),
        Patch::Apply(&object),
    );
    api.patch(name, &params, &patch).await.unwrap()
}

pub(super) fn unless_absent<T>(result: kube::Result<T>) {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => {}
        other => drop(other.unwrap()),
    }
}

pub(super) async fn wait_for(holds: impl AsyncFn() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < PATIENCE, "the stage is not set");
        sleep(POLL).await;
    }
}
