//! A mirror of one kind that knows whether it is behind. Controllers share it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use kube::api::ListParams;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};

use super::{
    api::Api,
    freshness::{Doubt, Freshness},
    selection::{Keeps, Selection},
    store::Store,
};
use crate::{
    error::{Class, Error, Result},
    kind::Kind,
    object::{Key, Object},
    timers::scaled,
};

/// A watch that owes us a change and delivers nothing at all for this long has stopped.
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);
/// One that is merely slow gets that many times as long.
const SLOW_ECHOES: u32 = 8;

type Subscriber = Box<dyn Fn(Change) + Send + Sync>;
type GapSubscriber = Box<dyn Fn() + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub object: &'a Object,
    /// The version that it replaces.
    pub previous: Option<&'a Object>,
    /// It has left the cache, or the owner that this version names.
    pub is_removal: bool,
}

/// What the server has told us, and a cache that follows it will soon show.
pub(crate) enum Echo {
    /// This version, or a later one.
    Reaches(Arc<Object>),
    /// The same, for an object that was cached and may have stopped matching the selector.
    ReachesOrLoses(Arc<Object>),
    /// That this version has been replaced or removed.
    Passes(Arc<Object>),
    /// Nothing but a new list will tell.
    Unknown(Key),
}

pub(crate) struct Cache {
    pub kind: Kind,
    pub selection: Selection,
    pub(super) feeds: Vec<Feed>,
    store: Mutex<Store>,
    subscribers: Mutex<Vec<Subscriber>>,
    gap_subscribers: Mutex<Vec<GapSubscriber>>,
    recovery_subscribers: Mutex<Vec<GapSubscriber>>,
    progress: Notify,
}

/// The part of a cache that one watch fills.
pub(super) struct Feed {
    /// Empty for the whole cluster.
    pub namespace: String,
    /// Empty for all.
    pub name: String,
    pub freshness: Mutex<Freshness>,
    doubted: Notify,
}

impl Cache {
    pub fn new(kind: Kind, selection: Selection) -> Self {
        let all = [String::new()];
        let namespaces =
            Some(&*selection.namespaces).filter(|it| kind.namespaced && !it.is_empty());
        let names = Some(&*selection.names).filter(|it| !it.is_empty());
        let feeds = (namespaces.unwrap_or(&all).iter()).flat_map(|namespace| {
            names
                .unwrap_or(&all)
                .iter()
                .map(|it| Feed::new(namespace, it))
        });
        Self {
            feeds: feeds.collect(),
            kind,
            selection,
            store: Mutex::default(),
            subscribers: Mutex::default(),
            gap_subscribers: Mutex::default(),
            recovery_subscribers: Mutex::default(),
            progress: Notify::new(),
        }
    }

    pub fn of_one(kind: Kind, key: &Key) -> Self {
        let selection = Selection {
            namespaces: vec![key.namespace.to_string()],
            names: vec![key.name.to_string()],
            ..Selection::default()
        };
        Self::new(kind, selection)
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.store.lock().get(key).cloned()
    }

    /// The objects of one namespace, or all of them if it is empty.
    pub fn list(&self, namespace: &str) -> Vec<Arc<Object>> {
        self.store.lock().list(namespace).cloned().collect()
    }

    pub fn owned_by(&self, owner: &Object) -> Vec<Arc<Object>> {
        self.store.lock().owned_by(owner).cloned().collect()
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.feeds_of(namespace).next().is_some()
    }

    /// The lists that give what it should hold of `key`, in which an empty part stands for all.
    pub fn lists_for<'a>(&'a self, key: &'a Key) -> Vec<(&'a str, ListParams)> {
        let feeds = self
            .feeds_of(&key.namespace)
            .filter(|it| it.has_name(&key.name));
        let list = |feed: &'a Feed| {
            let params = self.selection.params(Ord::max(&*key.name, &feed.name));
            (Ord::max(&*key.namespace, &feed.namespace), params)
        };
        feeds.map(list).collect()
    }

    /// What the server has of it now. Nothing is stored.
    pub async fn ask(&self, api: &Api) -> kube::Result<Vec<Arc<Object>>> {
        let mut found = Vec::new();
        for (namespace, params) in self.lists_for(&Key::new("", "")) {
            found.extend(
                api.list_all(&self.kind, namespace, params, self.selection.keeps)
                    .await?,
            );
        }
        Ok(found)
    }

    fn feeds_of(&self, namespace: &str) -> impl Iterator<Item = &Feed> {
        let fits = move |it: &str| it.is_empty() || namespace.is_empty() || it == namespace;
        self.feeds.iter().filter(move |it| fits(&it.namespace))
    }

    /// Fails while the server refuses or fails to show `namespace`. A kind that has gone, and whose
    /// objects were seen to go, is known to have none.
    pub fn require_readable(&self, namespace: &str) -> Result<()> {
        for feed in self.feeds_of(namespace) {
            let refusal = feed.freshness.lock().refusal.clone();
            let is_empty = || self.store.lock().list(&feed.namespace).next().is_none();
            if let Some(refusal) = refusal.filter(|it| it.code != 404 || !is_empty()) {
                return Err(Error::new(Class::Blocked, "Forbidden", refusal.message));
            }
            if let Some(why) = &feed.freshness.lock().outage {
                return Err(Error::unavailable(&self.kind.qualified_plural(), why));
            }
        }
        Ok(())
    }

    /// Calls `subscriber` with every object that is added, changed or removed.
    pub fn subscribe(&self, subscriber: impl Fn(Change) + Send + Sync + 'static) {
        self.subscribers.lock().push(Box::new(subscriber));
    }

    /// Calls `subscriber` when changes may have gone unannounced, as a cache that keeps nothing cannot
    /// tell from a list what they were.
    pub fn subscribe_to_gaps(&self, subscriber: impl Fn() + Send + Sync + 'static) {
        self.gap_subscribers.lock().push(Box::new(subscriber));
    }

    /// Calls `subscriber` when its kind answers again after an outage.
    pub fn subscribe_to_recoveries(&self, subscriber: impl Fn() + Send + Sync + 'static) {
        self.recovery_subscribers.lock().push(Box::new(subscriber));
    }

    /// Whether no part of it can be listed.
    pub fn is_out(&self) -> bool {
        self.all_feeds(|freshness| freshness.outage.is_some())
    }

    /// Empties it, as its kind is not installed. Nobody waits for it until [`resume`](Self::resume).
    pub fn suspend(&self) {
        self.list("").into_iter().for_each(|it| self.remove(it));
        for feed in &self.feeds {
            self.update(feed, Freshness::suspend);
        }
    }

    pub fn is_suspended(&self) -> bool {
        self.all_feeds(|freshness| freshness.may_be_absent && freshness.refusal.is_some())
    }

    pub fn resume(&self) {
        for feed in &self.feeds {
            self.update(feed, Freshness::resume);
        }
    }

    /// Returns once it has been filled, or its kind is known not to answer.
    pub async fn synced(&self) {
        self.until(|| self.all_feeds(Freshness::is_settled)).await;
    }

    pub fn is_behind(&self) -> bool {
        !self.all_feeds(|it| !it.is_behind())
    }

    pub async fn caught_up(&self) {
        self.until(|| !self.is_behind()).await;
    }

    /// It is behind from now until a list that begins later has ended.
    pub fn doubt(&self, doubt: Doubt) {
        self.feeds.iter().for_each(|feed| feed.doubt(doubt));
    }

    /// How long a list has been wanted without getting anywhere.
    pub fn blind_for(&self) -> Duration {
        let times = self.feeds.iter().map(|it| it.freshness.lock().blind_for());
        times.max().unwrap_or_default()
    }

    /// Returns once the subscribers have been told of `echo`. A watch that does not bring it is
    /// replaced.
    pub async fn shown(&self, echo: &Echo) {
        let key = echo.key();
        let Some(feed) = self
            .feeds_of(&key.namespace)
            .find(|it| it.has_name(&key.name))
        else {
            return;
        };
        let earlier_lists = feed.freshness.lock().lists_begun;
        if let Echo::Unknown(_) = echo {
            feed.doubt(Doubt::Failing);
        }
        let is_shown = || {
            let (cached, freshness) = (self.get(key), feed.freshness.lock());
            freshness.last_whole_list > earlier_lists
                || freshness.refusal.is_some()
                || freshness.outage.is_some()
                || echo.is_in(cached.as_deref(), freshness.revision)
        };
        for round in 1.. {
            let deliveries = feed.freshness.lock().deliveries;
            if timeout(scaled(ECHO_TIMEOUT), self.until(is_shown))
                .await
                .is_ok()
            {
                return;
            }
            let freshness = feed.freshness.lock();
            let has_stopped = freshness.deliveries == deliveries || round >= SLOW_ECHOES;
            let is_listing = freshness.is_behind();
            drop(freshness);
            if has_stopped && !is_listing {
                feed.doubt(Doubt::Unechoed);
            }
        }
    }

    fn all_feeds(&self, holds: impl Fn(&Freshness) -> bool) -> bool {
        self.feeds.iter().all(|it| holds(&it.freshness.lock()))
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

    /// Changes what is known of `feed`, and wakes those who wait for that.
    pub(super) fn update(&self, feed: &Feed, change: impl FnOnce(&mut Freshness)) {
        let mut freshness = feed.freshness.lock();
        let was_out = freshness.outage.is_some();
        change(&mut freshness);
        let has_recovered = was_out && freshness.outage.is_none();
        drop(freshness);
        self.progress.notify_waiters();
        if has_recovered {
            self.recovery_subscribers
                .lock()
                .iter()
                .for_each(|subscriber| subscriber());
        }
    }

    pub fn put(&self, object: &Arc<Object>) {
        let owner = |it: &Object| it.owner.as_ref().map(|owner| owner.uid.clone());
        let old = match self.selection.keeps {
            Keeps::Nothing => None,
            _ => self.store.lock().insert(object.clone()),
        };
        match old {
            Some(old) if old.resource_version == object.resource_version => {}
            Some(old) if old.uid != object.uid || owner(&old) != owner(object) => {
                self.announce(&old, None, true);
                self.announce(object, None, false);
            }
            old => self.announce(object, old.as_deref(), false),
        }
    }

    pub fn remove(&self, object: Arc<Object>) {
        // The cached version may name an owner that the last one does not.
        let cached = self.store.lock().remove(&object.key);
        for version in cached.into_iter().chain([object]) {
            self.announce(&version, None, true);
        }
    }

    pub(super) fn objects_of(&self, feed: &Feed) -> Vec<Arc<Object>> {
        let mut objects = self.list(&feed.namespace);
        objects.retain(|it| feed.has_name(&it.key.name));
        objects
    }

    pub(super) fn remove_unlisted(&self, feed: &Feed, listed: &BTreeSet<Key>) {
        let mut gone = self.objects_of(feed);
        gone.retain(|it| !listed.contains(&it.key));
        gone.into_iter().for_each(|object| self.remove(object));
    }

    pub(super) fn announce_gap(&self) {
        self.gap_subscribers.lock().iter().for_each(|it| it());
    }

    /// Subscribers read caches, so the store must not be locked.
    fn announce(&self, object: &Object, previous: Option<&Object>, is_removal: bool) {
        for subscriber in self.subscribers.lock().iter() {
            subscriber(Change {
                object,
                previous,
                is_removal,
            });
        }
    }
}

impl Feed {
    fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            freshness: Mutex::new(Freshness::new()),
            doubted: Notify::new(),
        }
    }

    /// An empty name stands for any.
    fn has_name(&self, name: &str) -> bool {
        self.name.is_empty() || name.is_empty() || self.name == name
    }

    pub fn doubt(&self, doubt: Doubt) {
        self.freshness.lock().doubt(doubt);
        self.doubted.notify_one();
    }

    /// Returns when a list is wanted.
    pub async fn doubted(&self) {
        while self.freshness.lock().wanted.is_none() {
            self.doubted.notified().await;
        }
    }
}

impl Echo {
    /// What a cache that showed `read` has yet to show, if the server has `live`.
    pub fn between(read: &[Arc<Object>], live: Vec<Arc<Object>>) -> Vec<Self> {
        let mut read = BTreeMap::from_iter(read.iter().map(|it| (&it.key, it)));
        let changed = live.into_iter().filter(|live| {
            let old = read.remove(&live.key);
            old.is_none_or(|old| old.resource_version != live.resource_version)
        });
        let mut echoes = Vec::from_iter(changed.map(Self::Reaches));
        echoes.extend(read.into_values().cloned().map(Self::Passes));
        echoes
    }

    fn key(&self) -> &Key {
        match self {
            Self::Reaches(it) | Self::ReachesOrLoses(it) | Self::Passes(it) => &it.key,
            Self::Unknown(key) => key,
        }
    }

    fn is_in(&self, cached: Option<&Object>, revision: u64) -> bool {
        match self {
            Self::Reaches(object) => revision >= object.revision(),
            Self::ReachesOrLoses(object) => cached.is_none() || revision >= object.revision(),
            Self::Passes(old) => cached.is_none_or(|it| {
                it.resource_version != old.resource_version && it.revision() >= old.revision()
            }),
            Self::Unknown(_) => false,
        }
    }
}

#[cfg(test)]
mod tests;
