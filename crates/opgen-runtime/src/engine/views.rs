//! The caches that one controller, task or webhook reads.

use std::sync::Arc;

use crate::{
    cluster::{
        cache::Cache,
        caches::{Caches, Narrowing},
        seam::View,
    },
    controller::Spec,
    error::{Error, Result},
    kind::Kind,
    params::needs::Needs,
    reconcile::access::Access,
};

pub(crate) struct Views(pub Vec<(View, Arc<Cache>)>);

impl Views {
    /// Those of a controller, beginning with the objects that it reconciles.
    pub fn of_controller(spec: &Spec, shared: &mut Caches) -> (Arc<Cache>, Self) {
        let view = spec.settings.reconciled();
        let reconciled = shared.of(&view, Narrowing::default());
        let others = spec.settings.views.iter();
        let others = others.map(|view| (view.clone(), shared.of(view, spec.narrowing(view))));
        let views = [(view, reconciled.clone())].into_iter().chain(others);
        (reconciled, Self(views.collect()))
    }

    /// Those of a task or a webhook.
    pub fn of(needs: &Needs, access: &Access, shared: &mut Caches) -> Self {
        let views = needs.views().into_iter().map(|view| {
            let narrowing = Narrowing {
                limit: needs.limit_of(&view, access),
                ..Narrowing::default()
            };
            let cache = shared.of(&view, narrowing);
            (view, cache)
        });
        Self(views.collect())
    }

    /// Returns at a moment when none of them is behind.
    pub async fn caught_up(&self) {
        while let Some((_, cache)) = self.0.iter().find(|it| it.1.is_behind()) {
            cache.caught_up().await;
        }
    }

    pub fn cache(&self, view: &View) -> Result<&Arc<Cache>> {
        self.find(view).map(|(_, cache)| cache)
    }

    pub fn caches_of(&self, kind: &Kind) -> impl Iterator<Item = &(View, Arc<Cache>)> {
        self.0.iter().filter(move |it| it.0.kind == *kind)
    }

    /// With its index.
    pub fn find(&self, view: &View) -> Result<(usize, &Arc<Cache>)> {
        let mut caches = self.0.iter().enumerate();
        let found = caches.find_map(|(index, it)| (it.0 == *view).then_some((index, &it.1)));
        found.ok_or_else(|| Error::terminal(format!("{} was not declared", view.kind.name())))
    }
}
