use std::sync::Arc;

use super::{
    cache::Cache,
    seam::{Scope, View},
};
use crate::object::MANAGED_BY;

/// Hands out caches, so that controllers that want the same objects share one watch.
pub(crate) struct Caches {
    operator: &'static str,
    namespaces: Vec<String>,
    watch_selector: Option<String>,
    caches: Vec<Arc<Cache>>,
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
        }
    }

    pub fn of(&mut self, view: &View) -> Arc<Cache> {
        let selector = match view.scope {
            Scope::Reconciled => self.watch_selector.clone(),
            Scope::Children => Some(format!("{MANAGED_BY}={}", self.operator)),
            Scope::All => None,
        };
        let mut caches = self.caches.iter();
        if let Some(cache) = caches.find(|it| it.kind == view.kind && it.selector == selector) {
            return cache.clone();
        }
        let cache = Arc::new(Cache::new(view.kind.clone(), selector, &self.namespaces));
        self.caches.push(cache.clone());
        cache
    }

    pub fn all(&self) -> &[Arc<Cache>] {
        &self.caches
    }
}
