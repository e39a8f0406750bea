//! The caches that one controller, task or webhook reads.

use std::sync::Arc;

use crate::{
    cluster::{cache::Cache, seam::View},
    error::{Error, Result},
    kind::Kind,
};

pub(crate) struct Views(pub Vec<(View, Arc<Cache>)>);

impl Views {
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
