use std::sync::Arc;

use futures::future::join_all;

use super::{
    cache::Cache,
    freshness::Doubt,
    seam::{Scope, View},
};
use crate::object::MANAGED_BY;

/// Hands out caches, so that controllers that want the same objects share one watch.
pub(crate) struct Caches {
    operator: &'static str,
    namespaces: Vec<String>,
    watch_selector: Option<String>,
    caches: Vec<Arc<Cache>>,
    /// Those of them that hold objects to reconcile.
    reconciled: Vec<Arc<Cache>>,
}

impl Caches {
    pub fn new(
        operator: &'static str,
        namespaces: Vec<String>,
        watch_selector: Option<String>,
    ) -> Self {
        Self {
            operator,
            namespaces,
            watch_selector,
            caches: Vec::new(),
            reconciled: Vec::new(),
        }
    }

    pub fn of(&mut self, view: &View) -> Arc<Cache> {
        let selector = match view.scope {
            Scope::Reconciled => self.watch_selector.clone(),
            Scope::Children => Some(format!("{MANAGED_BY}={}", self.operator)),
            Scope::All => None,
        };
        let mut caches = self.caches.iter();
        let known = caches.find(|it| it.kind == view.kind && it.selector == selector);
        let cache = known.cloned().unwrap_or_else(|| {
            let cache = Arc::new(Cache::new(view.kind.clone(), selector, &self.namespaces));
            self.caches.push(cache.clone());
            cache
        });
        if view.scope == Scope::Reconciled {
            self.reconciled.push(cache.clone());
        }
        cache
    }

    pub fn all(&self) -> &[Arc<Cache>] {
        &self.caches
    }

    /// Returns once each has all that the server had when this was called. Owners are listed last,
    /// so that a child is never missing because of a deletion that its owner's list does not show.
    pub async fn catch_up(&self) {
        let is_reconciled = |cache: &&_| self.reconciled.iter().any(|it| Arc::ptr_eq(it, cache));
        let (owners, others): (Vec<_>, Vec<_>) = self.caches.iter().partition(is_reconciled);
        for caches in [others, owners] {
            caches.iter().for_each(|it| it.doubt(Doubt::Starting));
            join_all(caches.iter().map(|it| it.caught_up())).await;
        }
    }
}
