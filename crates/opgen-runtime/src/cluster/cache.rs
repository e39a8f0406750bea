//! A mirror of one kind that knows whether it is behind. Controllers share it.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use kube::api::ListParams;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};

use super::{
    api::Api,
    expectation::Expectation,
    extent::Extent,
    informer::Informer,
    selection::{Keeps, Selection},
    store::Store,
    sync_state::{RelistReason, SyncState},
};
use crate::{
    model::{
        error::{Class, Error, Result},
        kind::Kind,
        object::{Key, Object},
    },
    system::debug_switches::scaled,
};

/// A watch that owes us a change, and delivers nothing at all for this long, has stopped.
const EXPECTATION_TIMEOUT: Duration = Duration::from_secs(5);
/// A watch that keeps delivering other changes is merely slow, and gets this many times as long.
const ROUNDS_FOR_A_SLOW_WATCH: u32 = 8;

/// An object has been added to a cache, changed or removed.
#[derive(Clone, Copy)]
pub(crate) struct CacheEvent<'a> {
    pub object: &'a Object,
    /// The version that it replaces.
    pub previous: Option<&'a Object>,
    /// Whether it has left the cache, or has left the owner that this version names.
    pub is_removal: bool,
}

/// What a cache tells its subscribers.
#[derive(Clone, Copy)]
pub(crate) enum Notification<'a> {
    Changed(CacheEvent<'a>),
    /// Changes may have gone unannounced. A cache that keeps nothing cannot tell from a list what they were.
    Gap,
    /// The cache was unavailable, and its kind answers again.
    Recovered,
}

pub(crate) trait Subscriber: Send + Sync {
    /// `tag` is the number that it subscribed with, so that one subscriber can follow several caches.
    fn notify(&self, tag: usize, notification: Notification);
}

pub(crate) struct Cache {
    pub kind: Kind,
    pub selection: Selection,
    pub(super) informers: Vec<Informer>,
    store: Mutex<Store>,
    subscribers: Mutex<Vec<(Weak<dyn Subscriber>, usize)>>,
    /// Wakes those who wait for the state of an informer to change.
    progress: Notify,
}

impl Cache {
    pub fn new(kind: Kind, selection: Selection) -> Self {
        let namespaces: &[String] = if kind.namespaced {
            &selection.namespaces
        } else {
            &[]
        };
        let mut informers = Vec::new();
        for namespace in each_or_unrestricted(namespaces) {
            for name in each_or_unrestricted(&selection.names) {
                informers.push(Informer::new(namespace, name));
            }
        }
        Self {
            informers,
            kind,
            selection,
            store: Mutex::default(),
            subscribers: Mutex::default(),
            progress: Notify::new(),
        }
    }

    pub fn of_one(kind: Kind, key: &Key) -> Self {
        let selection = Selection {
            namespaces: Vec::from_iter(key.namespace().map(str::to_owned)),
            names: vec![key.name.to_string()],
            ..Selection::default()
        };
        Self::new(kind, selection)
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.store.lock().get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Object>> {
        self.list(None)
    }

    /// The objects of one namespace, or without one, all of them.
    pub fn list(&self, namespace: Option<&str>) -> Vec<Arc<Object>> {
        self.store.lock().list(namespace).cloned().collect()
    }

    pub fn owned_by(&self, owner: &Object) -> Vec<Arc<Object>> {
        self.store.lock().owned_by(owner).cloned().collect()
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.informers_in(Some(namespace)).next().is_some()
    }

    /// The list requests that return what it should hold of `extent`, each with its namespace.
    pub fn lists_for<'a>(&'a self, extent: &'a Extent) -> Vec<(Option<&'a str>, ListParams)> {
        let informers = self
            .informers
            .iter()
            .filter(|informer| informer.overlaps(extent));
        let lists = informers.map(|informer| {
            let namespace = extent.namespace().or(informer.namespace.as_deref());
            let name = extent.name().or(informer.name.as_deref());
            (namespace, self.selection.params(name))
        });
        lists.collect()
    }

    /// Asks the server for all that it should hold, and stores none of it.
    pub async fn list_live(&self, api: &Api) -> kube::Result<Vec<Arc<Object>>> {
        let mut found = Vec::new();
        for (namespace, params) in self.lists_for(&Extent::Cluster) {
            let keeps = self.selection.keeps;
            found.extend(api.list_all(&self.kind, namespace, params, keeps).await?);
        }
        Ok(found)
    }

    fn informers_in(&self, namespace: Option<&str>) -> impl Iterator<Item = &Informer> {
        let informers = self.informers.iter();
        informers.filter(move |informer| informer.overlaps_namespace(namespace))
    }

    /// Fails while the server refuses or fails to show `namespace`, or without one, any part of the cache.
    /// A kind that has gone, and whose objects were seen to go, is known to have none.
    pub fn require_readable(&self, namespace: Option<&str>) -> Result<()> {
        for informer in self.informers_in(namespace) {
            let refusal = informer.sync.lock().refusal.clone();
            let is_empty = || {
                self.store
                    .lock()
                    .list(informer.namespace.as_deref())
                    .next()
                    .is_none()
            };
            if let Some(refusal) = refusal.filter(|refusal| refusal.code != 404 || !is_empty()) {
                return Err(Error::new(Class::Blocked, "Forbidden", refusal.message));
            }
            if let Some(why) = &informer.sync.lock().outage {
                return Err(Error::unavailable(&self.kind.qualified_plural(), why));
            }
        }
        Ok(())
    }

    /// Notifies `subscriber` from now on, until it is dropped.
    pub fn subscribe(&self, subscriber: Weak<dyn Subscriber>, tag: usize) {
        let mut subscribers = self.subscribers.lock();
        subscribers.retain(|(earlier, _)| earlier.strong_count() > 0);
        subscribers.push((subscriber, tag));
    }

    /// Whether no part of it can be listed.
    pub fn is_unavailable(&self) -> bool {
        self.holds_for_all(|sync| sync.outage.is_some())
    }

    /// Empties it, as its kind is not installed. Nobody waits for it until [`resume`](Self::resume).
    pub fn suspend(&self) {
        self.all()
            .into_iter()
            .for_each(|object| self.remove(object));
        for informer in &self.informers {
            self.update(informer, SyncState::suspend);
        }
    }

    pub fn is_suspended(&self) -> bool {
        self.holds_for_all(|sync| sync.may_be_absent && sync.refusal.is_some())
    }

    pub fn resume(&self) {
        for informer in &self.informers {
            self.update(informer, SyncState::resume);
        }
    }

    /// Returns once it has been filled for the first time, or its kind is known not to answer.
    pub async fn synced(&self) {
        self.until(|| self.holds_for_all(SyncState::is_settled))
            .await;
    }

    pub fn is_behind(&self) -> bool {
        !self.holds_for_all(|sync| !sync.is_behind())
    }

    /// Returns at a moment when it is not behind.
    pub async fn caught_up(&self) {
        self.until(|| !self.is_behind()).await;
    }

    /// Makes it count as behind from now until a list that begins later has ended.
    pub fn request_relist(&self, reason: RelistReason) {
        for informer in &self.informers {
            informer.request_relist(reason);
        }
    }

    /// How long a list has been wanted without making progress.
    pub fn unlistable_for(&self) -> Duration {
        let informers = self.informers.iter();
        let times = informers.map(|informer| informer.sync.lock().unlistable_for());
        times.max().unwrap_or_default()
    }

    /// Returns once the cache meets `expectation` and its subscribers have been told of that change. If
    /// the watch does not deliver it, the cache is listed again.
    pub async fn wait_for(&self, expectation: &Expectation) {
        let key = expectation.key();
        let extent = Extent::Object(key.clone());
        let Some(informer) = self
            .informers
            .iter()
            .find(|informer| informer.overlaps(&extent))
        else {
            return;
        };
        let earlier_lists = informer.sync.lock().lists_begun;
        if let Expectation::Relisted(_) = expectation {
            informer.request_relist(RelistReason::Failing);
        }
        // A list that begins after now shows the change, and nothing can be read from a cache that fails.
        let is_over = || {
            let cached = self.get(key);
            let sync = informer.sync.lock();
            sync.last_whole_list > earlier_lists
                || sync.refusal.is_some()
                || sync.outage.is_some()
                || expectation.is_met_by(cached.as_deref(), sync.revision)
        };
        for round in 1.. {
            let deliveries = informer.sync.lock().deliveries;
            let waited = timeout(scaled(EXPECTATION_TIMEOUT), self.until(is_over)).await;
            if waited.is_ok() {
                return;
            }
            let sync = informer.sync.lock();
            let has_stopped = sync.deliveries == deliveries || round >= ROUNDS_FOR_A_SLOW_WATCH;
            let is_listing = sync.is_behind();
            drop(sync);
            if has_stopped && !is_listing {
                informer.request_relist(RelistReason::UnmetExpectation);
            }
        }
    }

    fn holds_for_all(&self, holds: impl Fn(&SyncState) -> bool) -> bool {
        self.informers
            .iter()
            .all(|informer| holds(&informer.sync.lock()))
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let progress = self.progress.notified();
            if holds() {
                return;
            }
            progress.await;
        }
    }

    /// Changes what is known of `informer`, and wakes those who wait for that.
    pub(super) fn update(&self, informer: &Informer, change: impl FnOnce(&mut SyncState)) {
        let mut sync = informer.sync.lock();
        let was_unavailable = sync.outage.is_some();
        change(&mut sync);
        let has_recovered = was_unavailable && sync.outage.is_none();
        drop(sync);
        self.progress.notify_waiters();
        if has_recovered {
            self.notify(Notification::Recovered);
        }
    }

    pub fn put(&self, object: &Arc<Object>) {
        let owner_uid = |object: &Object| object.owner.as_ref().map(|owner| owner.uid.clone());
        let old = match self.selection.keeps {
            Keeps::Nothing => None,
            _ => self.store.lock().insert(object.clone()),
        };
        match old {
            Some(old) if old.resource_version == object.resource_version => {}
            Some(old) if old.uid != object.uid || owner_uid(&old) != owner_uid(object) => {
                self.announce_removal(&old);
                self.announce(object, None);
            }
            old => self.announce(object, old.as_deref()),
        }
    }

    pub fn remove(&self, object: Arc<Object>) {
        // The cached version may name an owner that the last one does not.
        let cached = self.store.lock().remove(&object.key);
        for version in cached.into_iter().chain([object]) {
            self.announce_removal(&version);
        }
    }

    pub(super) fn objects_of(&self, informer: &Informer) -> Vec<Arc<Object>> {
        let mut objects = self.list(informer.namespace.as_deref());
        if let Some(name) = &informer.name {
            objects.retain(|object| *object.key.name == **name);
        }
        objects
    }

    pub(super) fn remove_unlisted(&self, informer: &Informer, listed: &BTreeSet<Key>) {
        let mut gone = self.objects_of(informer);
        gone.retain(|object| !listed.contains(&object.key));
        gone.into_iter().for_each(|object| self.remove(object));
    }

    fn announce(&self, object: &Object, previous: Option<&Object>) {
        self.notify(Notification::Changed(CacheEvent {
            object,
            previous,
            is_removal: false,
        }));
    }

    fn announce_removal(&self, object: &Object) {
        self.notify(Notification::Changed(CacheEvent {
            object,
            previous: None,
            is_removal: true,
        }));
    }

    /// Subscribers read caches, so the store must not be locked while this runs.
    pub(super) fn notify(&self, notification: Notification) {
        for (subscriber, tag) in self.subscribers.lock().iter() {
            if let Some(subscriber) = subscriber.upgrade() {
                subscriber.notify(*tag, notification);
            }
        }
    }
}

/// Each of the `allowed` values, or a single `None` if the list restricts nothing.
fn each_or_unrestricted(allowed: &[String]) -> impl Iterator<Item = Option<&str>> {
    let each = allowed.iter().map(|value| Some(value.as_str()));
    each.chain(allowed.is_empty().then_some(None))
}

#[cfg(test)]
mod tests;
