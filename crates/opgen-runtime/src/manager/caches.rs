use std::sync::Arc;

use crate::{cache::Cache, kind::Kind, object::MANAGED_BY};

/// Hands out caches, so that controllers that want the same objects share one watch.
pub(crate) struct Caches {
    pub(super) operator: &'static str,
    pub(super) namespaces: Vec<String>,
    pub(super) watch_selector: Option<String>,
    pub(super) caches: Vec<Arc<Cache>>,
}

impl Caches {
    pub fn primary(&mut self, kind: &Kind) -> Arc<Cache> {
        self.selecting(kind, self.watch_selector.clone())
    }

    pub fn owned(&mut self, kind: &Kind) -> Arc<Cache> {
        self.selecting(kind, Some(format!("{MANAGED_BY}={}", self.operator)))
    }

    pub fn all(&mut self, kind: &Kind) -> Arc<Cache> {
        self.selecting(kind, None)
    }

    fn selecting(&mut self, kind: &Kind, selector: Option<String>) -> Arc<Cache> {
        let mut caches = self.caches.iter();
        if let Some(cache) = caches.find(|it| it.kind == *kind && it.selector == selector) {
            return cache.clone();
        }
        let cache = Arc::new(Cache::new(kind.clone(), selector, &self.namespaces));
        self.caches.push(cache.clone());
        cache
    }
}
