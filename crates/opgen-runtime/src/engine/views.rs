//! The caches that one controller, task or webhook reads.

use std::sync::Arc;

use crate::{
    cluster::{
        cache::Cache,
        caches::{Caches, Narrowing, SharedCache},
        seam::View,
    },
    model::{
        error::{Error, Result},
        kind::Kind,
    },
    params::needs::Needs,
    reconcile::access::Access,
    registry::controller::Spec,
};

/// Its caches stay filled for as long as it lives.
#[derive(Default)]
pub(crate) struct Views(Vec<(View, SharedCache)>);

impl Views {
    /// Returns the cache of the objects that a controller reconciles, and all its views, that one included.
    pub fn of_controller(spec: &Spec, caches: &Caches) -> (Arc<Cache>, Self) {
        let view = spec.settings.reconciled();
        let reconciled = caches.of(&view, Narrowing::default());
        let others = spec.settings.views.iter();
        let others = others.map(|view| (view.clone(), caches.of(view, spec.narrowing(view))));
        let views = [(view, reconciled.clone())].into_iter().chain(others);
        (Arc::clone(&reconciled), Self(views.collect()))
    }

    /// The views of a task or a webhook.
    pub fn of(needs: &Needs, access: &Access, caches: &Caches) -> Self {
        let views = needs.views().into_iter().map(|view| {
            let narrowing = Narrowing {
                limit: needs.limit_of(&view, access),
                ..Narrowing::default()
            };
            let cache = caches.of(&view, narrowing);
            (view, cache)
        });
        Self(views.collect())
    }

    pub fn caches(&self) -> impl Iterator<Item = &SharedCache> {
        self.0.iter().map(|(_, cache)| cache)
    }

    /// Returns at a moment when none of them is behind.
    pub async fn caught_up(&self) {
        while let Some(cache) = self.first_behind() {
            cache.caught_up().await;
        }
    }

    fn first_behind(&self) -> Option<&SharedCache> {
        self.caches().find(|cache| cache.is_behind())
    }

    pub fn cache(&self, view: &View) -> Result<&Arc<Cache>> {
        self.find(view).map(|(_, cache)| cache)
    }

    pub fn caches_of(&self, kind: &Kind) -> impl Iterator<Item = &(View, SharedCache)> {
        self.0.iter().filter(move |(view, _)| view.kind == *kind)
    }

    /// The view in that place, counted as in [`caches`](Self::caches).
    pub(super) fn at(&self, index: usize) -> Option<&View> {
        self.0.get(index).map(|(view, _)| view)
    }

    /// Returns the place of `view` among these, and its cache.
    pub(super) fn find(&self, view: &View) -> Result<(usize, &Arc<Cache>)> {
        let mut entries = self.0.iter().enumerate();
        let found = entries
            .find_map(|(index, (known, cache))| (known == view).then_some((index, &**cache)));
        found.ok_or_else(|| Error::terminal(format!("{} was not declared", view.kind.name())))
    }
}
