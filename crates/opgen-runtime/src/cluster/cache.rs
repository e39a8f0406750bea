//! A mirror of one kind, kept current by kube-runtime's watcher and shared between controllers.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::api::{Api, code};
use crate::{
    error::with_causes,
    health::Health,
    kind::Kind,
    object::{Key, Object, received::Received},
};

const PAGE_SIZE: u32 = 500;
const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(3);
/// A resumed watch announces nothing, so this long without an error counts as recovery.
const QUIET_MEANS_RECOVERED: Duration = Duration::from_secs(2);

type Subscriber = Box<dyn Fn(&Object) + Send + Sync>;

pub(crate) struct Cache {
    pub kind: Kind,
    pub selector: Option<String>,
    field_selector: Option<String>,
    /// One watch for each. A single empty one stands for the whole cluster.
    namespaces: Vec<String>,
    store: Mutex<Store>,
    subscribers: Mutex<Vec<Subscriber>>,
    progress: Notify,
}

#[derive(Default)]
struct Store {
    objects: BTreeMap<Key, Arc<Object>>,
    by_owner: BTreeSet<(Arc<str>, Key)>,
    /// For each watch that has finished its first list, the latest revision that it delivered.
    revisions: BTreeMap<String, u64>,
}

impl Cache {
    pub fn new(kind: Kind, selector: Option<String>, watched: &[String]) -> Self {
        let namespaces = if kind.namespaced && !watched.is_empty() {
            watched.to_vec()
        } else {
            vec![String::new()]
        };
        Self {
            kind,
            selector,
            field_selector: None,
            namespaces,
            store: Mutex::default(),
            subscribers: Mutex::default(),
            progress: Notify::new(),
        }
    }

    pub fn of_one(kind: Kind, key: &Key) -> Self {
        Self {
            field_selector: Some(format!("metadata.name={}", key.name)),
            ..Self::new(kind, None, &[key.namespace.to_string()])
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.store.lock().objects.get(key).cloned()
    }

    /// The objects of one namespace, or all of them if it is empty.
    pub fn list(&self, namespace: &str) -> Vec<Arc<Object>> {
        let store = self.store.lock();
        let rest = store.objects.range(Key::new(namespace, "")..);
        rest.take_while(|(key, _)| namespace.is_empty() || *key.namespace == *namespace)
            .map(|(_, object)| object.clone())
            .collect()
    }

    pub fn owned_by(&self, owner: &Object) -> Vec<Arc<Object>> {
        let store = self.store.lock();
        let rest = store
            .by_owner
            .range((owner.uid.clone(), Key::new("", ""))..);
        rest.take_while(|(uid, _)| *uid == owner.uid)
            .filter_map(|(_, key)| store.objects.get(key).cloned())
            .collect()
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.watch_of(namespace).is_some()
    }

    fn watch_of(&self, namespace: &str) -> Option<&String> {
        let mut watches = self.namespaces.iter();
        watches.find(|watch| watch.is_empty() || *watch == namespace)
    }

    /// Calls `subscriber` with every object that is added, changed or deleted.
    pub fn subscribe(&self, subscriber: impl Fn(&Object) + Send + Sync + 'static) {
        self.subscribers.lock().push(Box::new(subscriber));
    }

    pub async fn synced(&self) {
        self.until(|store| store.revisions.len() == self.namespaces.len())
            .await;
    }

    /// Returns once the subscribers have been told of `written`.
    pub async fn caught_up_with(&self, written: &Object) {
        let Some(watch) = self.watch_of(&written.key.namespace) else {
            return;
        };
        self.until(|store| store.revisions.get(watch) >= Some(&written.revision()))
            .await;
    }

    /// Returns once this version of `old` has been replaced or removed.
    pub async fn moved_past(&self, old: &Object) {
        self.until(|store| {
            let current = store.objects.get(&old.key);
            current.is_none_or(|current| current.revision() > old.revision())
        })
        .await;
    }

    async fn until(&self, holds: impl Fn(&Store) -> bool) {
        loop {
            let progress = self.progress.notified();
            if holds(&self.store.lock()) {
                return;
            }
            progress.await;
        }
    }

    /// Each watch has its own backoff, so one that fails delays no other.
    pub async fn run(&self, api: &Api, health: &Health) {
        let watches = self.namespaces.iter();
        futures::future::join_all(watches.map(|namespace| self.watch(api, health, namespace)))
            .await;
    }

    async fn watch(&self, api: &Api, health: &Health, namespace: &str) {
        let client = api.client.clone();
        let source = match namespace {
            "" => kube::Api::<Received>::all_with(client, &self.kind.resource),
            _ => kube::Api::<Received>::namespaced_with(client, namespace, &self.kind.resource),
        };
        let mut config = watcher::Config::default().page_size(PAGE_SIZE);
        config.label_selector.clone_from(&self.selector);
        config.field_selector.clone_from(&self.field_selector);
        let topic = format!("watch {} {namespace} {config:?}", self.kind.name());
        let mut events = pin!(watcher::watcher(source, config));
        let plural = self.kind.qualified_plural();
        let mut listed = BTreeSet::new();
        let mut retry = None;
        loop {
            let event = match retry {
                None => Ok(events.next().await),
                Some(_) => timeout(QUIET_MEANS_RECOVERED, events.next()).await,
            };
            match event {
                Ok(None) => return,
                Ok(Some(Ok(Event::Init))) => listed.clear(),
                Ok(Some(Err(watcher::Error::WatchError(status)))) if status.code == 410 => {}
                Ok(Some(Err(error))) => {
                    let problem = format!("cannot watch {plural}: {}", explain(&error));
                    if is_refusal(&error) {
                        health.report(&topic, vec![problem]);
                    } else if retry.is_none() {
                        tracing::warn!("{problem}");
                    }
                    let delay = retry.map_or(FIRST_RETRY, |last| SLOWEST_RETRY.min(last * 2));
                    retry = Some(delay);
                    sleep(delay).await;
                }
                good_or_quiet => {
                    if retry.take().is_some() {
                        health.report(&topic, Vec::new());
                    }
                    if let Ok(Some(Ok(event))) = good_or_quiet {
                        self.absorb(event, namespace, &mut listed, api.operator);
                        self.progress.notify_waiters();
                    }
                }
            }
        }
    }

    fn absorb(
        &self,
        event: Event<Received>,
        watch: &str,
        listed: &mut BTreeSet<Key>,
        operator: &str,
    ) {
        let revision = match event {
            Event::Init => None,
            Event::InitApply(received) => {
                let object = Arc::new(received.seen_by(operator));
                listed.insert(object.key.clone());
                self.put(&object);
                None
            }
            Event::InitDone => {
                let listed = std::mem::take(listed);
                let (present, gone): (Vec<_>, Vec<_>) =
                    (self.list(watch).into_iter()).partition(|object| listed.contains(&object.key));
                gone.iter().for_each(|object| self.remove(object));
                Some(present.iter().map(|it| it.revision()).max().unwrap_or(0))
            }
            Event::Apply(received) => {
                let object = Arc::new(received.seen_by(operator));
                self.put(&object);
                Some(object.revision())
            }
            Event::Delete(received) => {
                let object = received.seen_by(operator);
                self.remove(&object);
                Some(object.revision())
            }
        };
        if let Some(revision) = revision {
            let mut store = self.store.lock();
            store.revisions.insert(watch.to_owned(), revision);
        }
    }

    fn put(&self, object: &Arc<Object>) {
        let old = {
            let mut store = self.store.lock();
            let old = store.remove(&object.key);
            store.insert(object.clone());
            old
        };
        let owner = |object: &Object| object.owner.as_ref().map(|owner| owner.uid.clone());
        match old {
            Some(old) if old.resource_version == object.resource_version => return,
            Some(old) if owner(&old) != owner(object) => self.announce(&old),
            _ => {}
        }
        self.announce(object);
    }

    fn remove(&self, object: &Object) {
        self.store.lock().remove(&object.key);
        self.announce(object);
    }

    fn announce(&self, object: &Object) {
        for subscriber in self.subscribers.lock().iter() {
            subscriber(object);
        }
    }
}

impl Store {
    fn insert(&mut self, object: Arc<Object>) {
        if let Some(owner) = &object.owner {
            let entry = (owner.uid.clone(), object.key.clone());
            self.by_owner.insert(entry);
        }
        self.objects.insert(object.key.clone(), object);
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        let old = self.objects.remove(key)?;
        if let Some(owner) = &old.owner {
            self.by_owner.remove(&(owner.uid.clone(), key.clone()));
        }
        Some(old)
    }
}

fn request_error(error: &watcher::Error) -> Option<&kube::Error> {
    match error {
        watcher::Error::InitialListFailed(error)
        | watcher::Error::WatchStartFailed(error)
        | watcher::Error::WatchFailed(error) => Some(error),
        _ => None,
    }
}

/// An outage of the API server is not a refusal: turning unready then would only add to it.
fn is_refusal(error: &watcher::Error) -> bool {
    matches!(request_error(error).and_then(code), Some(400..=404 | 500))
}

fn explain(error: &watcher::Error) -> String {
    match request_error(error) {
        Some(kube::Error::Api(status)) => status.message.clone(),
        _ => with_causes(error),
    }
}
