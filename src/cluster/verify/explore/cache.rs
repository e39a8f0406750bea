//! A copy of the objects that matter, kept by watches. Workers look at it far too often to list.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, channel::oneshot, future, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::cluster::{self, ApiClient, Resource, verify::inventory};

/// Its watches run until it is dropped.
pub struct Cache {
    objects: Arc<ObjectsByUid>,
    _stop: oneshot::Sender<()>,
}

type ObjectsByUid = Mutex<HashMap<String, Arc<CachedObject>>>;

pub struct CachedObject {
    pub resource: Resource,
    pub value: Value,
    pub uid: String,
    pub namespace: String,
    pub revision: u64,
    /// The uids of its owners, from owner references or from the label that `Manages` sets.
    pub owners: Vec<String>,
    pub is_made_by_kubernetes: bool,
}

impl Cache {
    pub fn start(api: ApiClient, resources: Vec<Resource>) -> Self {
        let objects = Arc::<ObjectsByUid>::default();
        let (stop, stopped) = oneshot::channel();
        let shared = objects.clone();
        std::thread::spawn(move || {
            api.block_on(async |client| {
                let watches = resources
                    .iter()
                    .map(|resource| Box::pin(follow(client, resource, &shared)));
                future::select(future::join_all(watches), stopped).await;
            });
        });
        Self {
            objects,
            _stop: stop,
        }
    }

    pub fn entries(&self) -> Vec<Arc<CachedObject>> {
        let objects = self.objects.lock();
        objects
            .values()
            .filter(|cached| !inventory::is_lock(&cached.value))
            .cloned()
            .collect()
    }
}

async fn follow(client: &kube::Client, resource: &Resource, objects: &ObjectsByUid) {
    let kind = GroupVersionKind::gvk(&resource.group, resource.version(), &resource.kind);
    let kind = ApiResource::from_gvk_with_plural(&kind, &resource.plural);
    let api = Api::<DynamicObject>::all_with(client.clone(), &kind);
    // Each watch ends after 20 seconds, before the client's own deadline would fail it.
    let events = watcher(api, watcher::Config::default().timeout(20)).default_backoff();
    let mut listed = HashSet::new();
    let events = events.flat_map(stream::iter).for_each(|event| {
        let mut objects = objects.lock();
        match event {
            watcher::Event::Init => listed.clear(),
            watcher::Event::Apply(object) | watcher::Event::InitApply(object) => {
                let mut value = json!(object);
                value["apiVersion"] = json!(kind.api_version);
                value["kind"] = json!(kind.kind);
                let entry = CachedObject::new(resource, value);
                listed.insert(entry.uid.clone());
                objects.insert(entry.uid.clone(), entry.into());
            }
            watcher::Event::Delete(object) => {
                objects.remove(&object.metadata.uid.unwrap_or_default());
            }
            watcher::Event::InitDone => {
                objects.retain(|uid, cached| {
                    !resource.is_kind_of(&cached.value) || listed.contains(uid)
                });
            }
        }
        future::ready(())
    });
    events.await;
}

impl CachedObject {
    pub fn new(resource: &Resource, value: Value) -> Self {
        Self {
            resource: resource.clone(),
            uid: cluster::uid(&value).to_owned(),
            namespace: cluster::namespace(&value).to_owned(),
            revision: cluster::revision(&value),
            owners: inventory::owners_of(&value).map(str::to_owned).collect(),
            is_made_by_kubernetes: inventory::is_made_by_kubernetes(resource, &value),
            value,
        }
    }

    pub fn is_claim(&self) -> bool {
        self.resource.kind == "PersistentVolumeClaim"
    }
}
