//! A mirror of one kind that knows whether it is behind. Controllers share it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};

use super::{
    freshness::{Doubt, Freshness},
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

#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub object: &'a Object,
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
    pub selector: Option<String>,
    pub(super) field_selector: Option<String>,
    pub(super) feeds: Vec<Feed>,
    store: Mutex<Store>,
    subscribers: Mutex<Vec<Subscriber>>,
    progress: Notify,
}

/// The part of a cache that one watch fills.
pub(super) struct Feed {
    /// Empty for the whole cluster.
    pub namespace: String,
    pub freshness: Mutex<Freshness>,
    doubted: Notify,
}

impl Cache {
    pub fn new(kind: Kind, selector: Option<String>, watched: &[String]) -> Self {
        let feeds = match kind.namespaced && !watched.is_empty() {
            true => watched.iter().cloned().map(Feed::new).collect(),
            false => vec![Feed::new(String::new())],
        };
        Self {
            kind,
            selector,
            field_selector: None,
            feeds,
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

    /// The namespaces to list for the objects of `namespace`, or of all if it is empty.
    pub fn namespaces_for<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a str> {
        let feeds = self.feeds_of(namespace);
        feeds.map(move |feed| namespace.max(&feed.namespace))
    }

    fn feeds_of(&self, namespace: &str) -> impl Iterator<Item = &Feed> {
        let fits = move |it: &str| it.is_empty() || namespace.is_empty() || it == namespace;
        self.feeds.iter().filter(move |it| fits(&it.namespace))
    }

    /// Fails while the server refuses to show `namespace`. A kind that has gone, and whose objects
    /// were seen to go, is known to have none.
    pub fn require_readable(&self, namespace: &str) -> Result<()> {
        for feed in self.feeds_of(namespace) {
            let refusal = feed.freshness.lock().refusal.clone();
            let is_empty = || self.store.lock().list(&feed.namespace).next().is_none();
            if let Some(refusal) = refusal.filter(|it| it.code != 404 || !is_empty()) {
                return Err(Error::new(Class::Blocked, "Forbidden", refusal.message));
            }
        }
        Ok(())
    }

    /// Calls `subscriber` with every object that is added, changed or removed.
    pub fn subscribe(&self, subscriber: impl Fn(Change) + Send + Sync + 'static) {
        self.subscribers.lock().push(Box::new(subscriber));
    }

    /// Returns once it has been filled.
    pub async fn synced(&self) {
        self.until(|| self.all_feeds(|it| it.last_whole_list > 0))
            .await;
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
        let Some(feed) = self.feeds_of(&echo.key().namespace).next() else {
            return;
        };
        let earlier_lists = feed.freshness.lock().lists_begun;
        if let Echo::Unknown(_) = echo {
            feed.doubt(Doubt::Failing);
        }
        let is_shown = || {
            let (cached, freshness) = (self.get(echo.key()), feed.freshness.lock());
            freshness.last_whole_list > earlier_lists
                || freshness.refusal.is_some()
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
        change(&mut feed.freshness.lock());
        self.progress.notify_waiters();
    }

    pub(super) fn put(&self, object: &Arc<Object>) {
        self.changing(|store, announce| {
            let owner = |it: &Object| it.owner.as_ref().map(|owner| owner.uid.clone());
            match store.insert(object.clone()) {
                Some(old) if old.resource_version == object.resource_version => return,
                Some(old) if old.uid != object.uid || owner(&old) != owner(object) => {
                    announce.push((old, true));
                }
                _ => {}
            }
            announce.push((object.clone(), false));
        });
    }

    pub(super) fn remove(&self, object: Arc<Object>) {
        self.changing(|store, announce| {
            // The cached version may name an owner that the last one does not.
            let cached = store.remove(&object.key);
            announce.extend(cached.into_iter().chain([object]).map(|it| (it, true)));
        });
    }

    pub(super) fn remove_unlisted(&self, feed: &Feed, listed: &BTreeSet<Key>) {
        let mut gone = self.list(&feed.namespace);
        gone.retain(|object| !listed.contains(&object.key));
        gone.into_iter().for_each(|object| self.remove(object));
    }

    /// Subscribers read caches, so they are called once the store is unlocked.
    fn changing(&self, change: impl FnOnce(&mut Store, &mut Vec<(Arc<Object>, bool)>)) {
        let mut changes = Vec::new();
        change(&mut self.store.lock(), &mut changes);
        for (object, is_removal) in &changes {
            for subscriber in self.subscribers.lock().iter() {
                let is_removal = *is_removal;
                subscriber(Change { object, is_removal });
            }
        }
    }
}

impl Feed {
    fn new(namespace: String) -> Self {
        Self {
            namespace,
            freshness: Mutex::new(Freshness::new()),
            doubted: Notify::new(),
        }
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
