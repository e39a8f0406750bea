//! The objects through which the API server finds and trusts this install's webhooks.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::Service,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::registration::{Action, Webhook};
use crate::{
    cluster::{
        api::{Api, is_outdated},
        cache::Cache,
        reflector,
    },
    model::{
        error::{Error, Result},
        kind::Kind,
        object::{Key, Object},
    },
    system::background::Background,
    telemetry::health::Health,
};

pub(super) const TICK: Duration = Duration::from_secs(1);
const INJECT_FROM: &str = "cert-manager.io/inject-ca-from";
const DISOWN_ATTEMPTS: usize = 5;
const TOPIC: &str = "webhook trust";

pub(super) struct Trust {
    pub api: Api,
    pub health: Arc<Health>,
    pub service: Key,
    configurations: Vec<WatchedObject>,
    crds: Vec<WatchedObject>,
    background: Background,
}

/// One object, watched by name, which is all that the role allows.
pub(super) struct WatchedObject {
    pub cache: Arc<Cache>,
    pub key: Key,
}

impl WatchedObject {
    pub fn new(kind: Kind, key: Key) -> Self {
        let cache = Arc::new(Cache::of_one(kind, &key));
        Self { cache, key }
    }

    pub fn get(&self) -> Option<Arc<Object>> {
        self.cache.get(&self.key)
    }
}

/// The part of a CRD that matters here. The rest can be a megabyte.
#[derive(Deserialize)]
struct Crd {
    spec: CrdSpec,
}

#[derive(Deserialize)]
struct CrdSpec {
    #[serde(default)]
    conversion: Value,
}

impl Trust {
    pub fn new<'a>(
        webhooks: impl Iterator<Item = &'a Webhook>,
        service: &str,
        configuration: &str,
        api: &Api,
        health: &Arc<Health>,
        background: &Background,
    ) -> Self {
        let (mut configurations, mut crds): (Vec<WatchedObject>, Vec<WatchedObject>) =
            (Vec::new(), Vec::new());
        for webhook in webhooks {
            let (list, kind, name) = match webhook.action {
                Action::Default(_) => {
                    let kind = Kind::of::<MutatingWebhookConfiguration>();
                    (&mut configurations, kind, configuration.to_owned())
                }
                Action::Validate(_) => {
                    let kind = Kind::of::<ValidatingWebhookConfiguration>();
                    (&mut configurations, kind, configuration.to_owned())
                }
                Action::Convert { .. } => {
                    let kind = Kind::of::<CustomResourceDefinition>();
                    (&mut crds, kind, webhook.kind.qualified_plural())
                }
            };
            let key = Key::new("", &name);
            if !list
                .iter()
                .any(|known| known.key == key && known.cache.kind == kind)
            {
                list.push(WatchedObject::new(kind, key));
            }
        }
        Self {
            service: Key::new(api.client.default_namespace(), service),
            api: api.clone(),
            health: health.clone(),
            background: background.clone(),
            configurations,
            crds,
        }
    }

    pub async fn watch(&self) {
        let all = self.configurations.iter().chain(&self.crds);
        futures::future::join_all(all.map(|object| self.watch_object(object))).await;
    }

    /// Puts `bundle` wherever it is missing. Returns whether it was everywhere already.
    pub async fn publish(&self, bundle: &str) -> Result<bool> {
        let bundle = Value::from(BASE64_STANDARD.encode(bundle));
        let mut in_place = true;
        for target in &self.configurations {
            let Some(live) = target.get() else { continue };
            let mut webhooks = live.value()["webhooks"].take();
            let mut lacking = false;
            for webhook in webhooks.as_array_mut().into_iter().flatten() {
                let held = &mut webhook["clientConfig"]["caBundle"];
                lacking |= std::mem::replace(held, bundle.clone()) != bundle;
            }
            if lacking {
                in_place = false;
                self.patch(target, &live, json!({"webhooks": webhooks}))
                    .await?;
            }
        }
        for target in &self.crds {
            in_place &= self.serve_conversion(target, Some(&bundle)).await?;
        }
        Ok(in_place)
    }

    /// cert-manager publishes the bundle, which leaves only taking over an orphaned conversion.
    pub async fn offer_conversion_with_cert_manager(self) {
        futures::future::join_all(self.crds.iter().map(|object| self.watch_object(object))).await;
        while !self.crds.is_empty() {
            let offers = self.crds.iter().map(|crd| self.serve_conversion(crd, None));
            self.report(futures::future::try_join_all(offers).await.err());
            sleep(TICK).await;
        }
    }

    /// A CRD names one Service for conversion. It stays another release's for as long as that
    /// Service exists. Returns whether nothing had to be written.
    async fn serve_conversion(
        &self,
        target: &WatchedObject,
        bundle: Option<&Value>,
    ) -> Result<bool> {
        let Some(live) = target.get() else {
            return Ok(true);
        };
        let crd: Crd = live.decode()?;
        let client = &crd.spec.conversion["webhook"]["clientConfig"];
        let [namespace, name] =
            ["namespace", "name"].map(|field| client["service"][field].as_str());
        let Some(serving) = namespace.zip(name).map(|(a, b)| Key::new(a, b)) else {
            return Ok(true);
        };
        if serving == self.service {
            if bundle.is_none_or(|bundle| client["caBundle"] == *bundle) {
                return Ok(true);
            }
        } else {
            let service = Kind::of::<Service>();
            // Its own is missing when it is this release that is being uninstalled.
            if self.api.get(&service, &serving).await?.is_some()
                || self.api.get(&service, &self.service).await?.is_none()
            {
                return Ok(true);
            }
            tracing::info!(
                "taking over the conversion of {} from {serving}",
                target.key
            );
        }
        let service = json!({"namespace": *self.service.namespace, "name": *self.service.name});
        let client = json!({"service": service, "caBundle": bundle});
        let certificate = bundle.is_none().then(|| self.service.to_string());
        let patch = json!({
            "metadata": {"annotations": {INJECT_FROM: certificate}},
            "spec": {"conversion": {"webhook": {"clientConfig": client}}},
        });
        self.patch(target, &live, patch).await?;
        self.disown(target).await.map(|()| false)
    }

    /// An apply removes a CRD's conversion only if nobody else owns a field in it. Otherwise the
    /// bundle stays behind on its own, and the server refuses the CRD.
    async fn disown(&self, target: &WatchedObject) -> Result<()> {
        let kind = &target.cache.kind;
        for _ in 0..DISOWN_ATTEMPTS {
            let mut crd = self.api.get_with_managed_fields(kind, &target.key).await?;
            let live = Object::parse(&crd.to_string(), self.api.operator)?;
            let managers = crd["metadata"]["managedFields"].take();
            let mut managers: Vec<Value> = serde_json::from_value(managers).unwrap_or_default();
            let before = managers.len();
            managers.retain(|entry| entry["manager"] != self.api.operator);
            if managers.len() == before {
                break;
            }
            let patch = json!({"metadata": {"managedFields": managers}});
            self.patch(target, &live, patch).await?;
        }
        Ok(())
    }

    /// Losing a race is fine: the winner is another replica, or the next tick tries again.
    /// Keeps `object` up to date from now on, and returns once it has been read.
    pub async fn watch_object(&self, object: &WatchedObject) {
        let cache = object.cache.clone();
        let api = self.api.clone();
        let health = self.health.clone();
        self.background
            .spawn(async move { reflector::run(&cache, &api, &health).await });
        object.cache.synced().await;
    }

    pub async fn patch(&self, target: &WatchedObject, live: &Object, patch: Value) -> Result<()> {
        let kind = &target.cache.kind;
        match self.api.merge(kind, live, None, patch).await {
            Err(error) if !is_outdated(&error) => {
                let action = format!("cannot update {} {}", kind.name(), target.key);
                Err(Error::from(error).while_doing(action))
            }
            _ => Ok(()),
        }
    }

    pub fn report(&self, error: Option<Error>) {
        let problems = error.into_iter().map(|error| error.message);
        self.health.report(TOPIC, problems.collect());
    }
}
