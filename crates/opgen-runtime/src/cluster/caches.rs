//! The caches of one cluster. Those who want the same objects share a cache, and so a watch. A cache can be
//! asked for at any time, and it goes, with its watch, when the last of them lets go of it.

use std::{
    ops::Deref,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::future::join_all;
use opgen_common::stored::MANAGED_BY;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::{
    api::Api,
    cache::Cache,
    reflector,
    seam::{Scope, View},
    selection::{Keeps, Selection, both},
    sync_state::RelistReason,
};
use crate::{
    model::{kind::Kind, limit::Limit, object::Object},
    system::{background::Background, debug_switches::is_explore_worker},
    telemetry::health::Health,
};

pub(crate) struct Caches {
    operator: &'static str,
    install: InstallScope,
    entries: Mutex<Vec<Weak<OpenCache>>>,
}

/// The part of the cluster that this install works on.
#[derive(Default)]
pub(crate) struct InstallScope {
    /// The namespaces that it is restricted to, if there are any.
    pub watched_namespaces: Vec<String>,
    /// Further namespaces, in which it only reads objects by name.
    pub read_namespaces: Vec<String>,
    pub own_namespace: String,
    /// The label selector that the objects to reconcile must match.
    pub selector: Option<String>,
}

/// How a controller narrows one of its views.
#[derive(Default)]
pub(crate) struct Narrowing {
    pub limit: Limit,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

/// A hold on a cache, which keeps it among the [`Caches`] and keeps its watch running.
#[derive(Clone)]
pub(crate) struct SharedCache(Arc<OpenCache>);

struct OpenCache {
    cache: Arc<Cache>,
    /// Whether a controller reconciles its objects.
    is_reconciled: AtomicBool,
    reflector: Mutex<Option<AbortHandle>>,
}

impl Caches {
    pub fn new(operator: &'static str, install: InstallScope) -> Self {
        Self {
            operator,
            install,
            entries: Mutex::default(),
        }
    }

    /// The cache for `view`. A new one is empty, and counts as behind, until somebody has it
    /// [watched](SharedCache::watch).
    pub fn of(&self, view: &View, narrowing: Narrowing) -> SharedCache {
        let selection = self.selection(view.scope, narrowing);
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.strong_count() > 0);
        let is_it = |cache: &Cache| cache.kind == view.kind && cache.selection == selection;
        let known = entries
            .iter()
            .filter_map(Weak::upgrade)
            .find(|entry| is_it(&entry.cache));
        let entry = known.unwrap_or_else(|| {
            let entry = Arc::new(OpenCache {
                cache: Arc::new(Cache::new(view.kind.clone(), selection)),
                is_reconciled: AtomicBool::new(false),
                reflector: Mutex::default(),
            });
            entries.push(Arc::downgrade(&entry));
            entry
        });
        if view.scope == Scope::Reconciled {
            entry.is_reconciled.store(true, Ordering::Relaxed);
        }
        SharedCache(entry)
    }

    fn selection(&self, scope: Scope, narrowing: Narrowing) -> Selection {
        let install = &self.install;
        let namespaces = match narrowing.limit.only_namespace(&install.own_namespace) {
            Some(namespace) => vec![namespace.to_owned()],
            None if scope == Scope::Followed => {
                [&*install.watched_namespaces, &install.read_namespaces].concat()
            }
            None => install.watched_namespaces.clone(),
        };
        let (labels, keeps) = match scope {
            Scope::Reconciled => (install.selector.clone(), Keeps::Everything),
            Scope::Children | Scope::Managed => {
                let ours = format!("{MANAGED_BY}={}", self.operator);
                let of_this_worker = install.selector.clone().filter(|_| is_explore_worker());
                (both(Some(ours), of_this_worker), Keeps::Everything)
            }
            Scope::All => (narrowing.labels, Keeps::Everything),
            Scope::Metadata => (narrowing.labels, Keeps::Metadata),
            Scope::Followed => (None, Keeps::Nothing),
        };
        Selection {
            namespaces,
            names: narrowing.limit.0.names.unwrap_or_default(),
            labels,
            fields: narrowing.fields,
            keeps,
        }
    }

    /// Those that somebody holds at this moment.
    pub fn all(&self) -> Vec<SharedCache> {
        let entries = self.entries.lock();
        entries
            .iter()
            .filter_map(Weak::upgrade)
            .map(SharedCache)
            .collect()
    }

    /// Lists every cache again, and returns once each has all that the server had when this was called, or
    /// is unavailable. This is the first thing that a new leader does.
    ///
    /// The objects to reconcile are listed last. If one of them has been deleted together with its children,
    /// the caches could otherwise show it without them, and it would get them anew.
    pub async fn relist_all(&self) {
        let is_reconciled = |cache: &SharedCache| cache.0.is_reconciled.load(Ordering::Relaxed);
        let (owners, others): (Vec<_>, Vec<_>) = self.all().into_iter().partition(is_reconciled);
        for caches in [others, owners] {
            for cache in &caches {
                cache.request_relist(RelistReason::Starting);
            }
            join_all(caches.iter().map(|cache| cache.caught_up())).await;
        }
    }
}

impl SharedCache {
    /// Keeps the cache filled from now on, unless that is already being done.
    pub fn watch(&self, api: &Api, health: &Arc<Health>, background: &Background) {
        let mut running = self.0.reflector.lock();
        if running.is_none() {
            let cache = self.0.cache.clone();
            let api = api.clone();
            let health = health.clone();
            *running = background.spawn(async move { reflector::run(&cache, &api, &health).await });
        }
    }
}

impl Deref for SharedCache {
    type Target = Arc<Cache>;

    fn deref(&self) -> &Arc<Cache> {
        &self.0.cache
    }
}

impl Drop for OpenCache {
    fn drop(&mut self) {
        if let Some(reflector) = self.reflector.get_mut() {
            reflector.abort();
        }
    }
}

/// The objects in `caches` that have `owner` as their controller.
pub(crate) fn dependents_in(caches: &[SharedCache], owner: &Object) -> Vec<(Kind, Arc<Object>)> {
    let dependents = caches.iter().flat_map(|cache| {
        let owned = cache.owned_by(owner).into_iter();
        owned.map(|dependent| (cache.kind.clone(), dependent))
    });
    dependents.collect()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;
    use crate::tests::{OPERATOR, silent_api};

    fn config_maps(caches: &Caches, scope: Scope) -> SharedCache {
        caches.of(
            &View::new(Kind::of::<ConfigMap>(), scope),
            Narrowing::default(),
        )
    }

    #[test]
    fn views_of_the_same_objects_share_a_cache_until_the_last_lets_go() {
        let caches = Caches::new(OPERATOR, InstallScope::default());
        let owned = config_maps(&caches, Scope::Children);
        let managed = config_maps(&caches, Scope::Managed);
        let _watched = config_maps(&caches, Scope::All);
        assert!(Arc::ptr_eq(&owned, &managed));
        drop(owned);
        assert_eq!(caches.all().len(), 2);
        drop(managed);
        assert_eq!(caches.all().len(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_cache_is_watched_once_and_only_while_it_is_held() {
        let caches = Caches::new(OPERATOR, InstallScope::default());
        let background = Background::new();
        let running_tasks = async || {
            tokio::task::yield_now().await;
            tokio::runtime::Handle::current()
                .metrics()
                .num_alive_tasks()
        };
        let api = silent_api();
        let idle = running_tasks().await;
        for _ in 0..2 {
            let cache = config_maps(&caches, Scope::All);
            cache.watch(&api, &Arc::default(), &background);
            cache.watch(&api, &Arc::default(), &background);
            assert_eq!(running_tasks().await, idle + 1);
            drop(cache);
            assert_eq!(running_tasks().await, idle);
        }
    }
}
