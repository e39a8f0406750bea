//! Brings a cache that has been following the server up to this moment, as a new leader needs.

use futures::future::join_all;

use super::{
    api::Api,
    cache::{Cache, Feed},
    freshness::Doubt,
    selection::Keeps,
};
use crate::object::Key;

/// Returns once `cache` has all that the server had when this was called.
pub(super) async fn catch_up(cache: &Cache, api: &Api) {
    let checks = cache.feeds.iter().map(|feed| async move {
        if !is_current(cache, feed, api).await {
            feed.doubt(Doubt::Starting);
        }
    });
    join_all(checks).await;
    cache.caught_up().await;
}

/// Compares versions, which takes half as long as listing whole objects and keeps the watch open.
async fn is_current(cache: &Cache, feed: &Feed, api: &Api) -> bool {
    if cache.selection.keeps != Keeps::Everything || !feed.freshness.lock().is_following() {
        return false;
    }
    let mut comparison = Comparison::of(cache, feed);
    let params = cache.selection.params(&feed.name);
    let take = |key: &Key, version: &str| comparison.add(key, version);
    let listed = (api.list_versions(&cache.kind, &feed.namespace, params, take)).await;
    // The whole list that follows a failure reports it, if it lasts.
    listed.is_ok_and(|version| comparison.shows_cache_at(&version))
}

/// Of one feed with a list of the server's.
struct Comparison<'a> {
    cache: &'a Cache,
    feed: &'a Feed,
    listed: usize,
    has_all: bool,
}

impl<'a> Comparison<'a> {
    fn of(cache: &'a Cache, feed: &'a Feed) -> Self {
        Self {
            cache,
            feed,
            listed: 0,
            has_all: true,
        }
    }

    fn add(&mut self, key: &Key, version: &str) {
        let cached = self.cache.get(key);
        self.has_all &= cached.is_some_and(|it| *it.resource_version == *version);
        self.listed += 1;
    }

    /// A difference is no cause for doubt if the watch has since gone past the list.
    fn shows_cache_at(&self, list_version: &str) -> bool {
        let is_same = self.has_all && self.cache.objects_of(self.feed).len() == self.listed;
        let revision = self.feed.freshness.lock().revision;
        is_same || list_version.parse().is_ok_and(|it: u64| revision >= it)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;
    use crate::{kind::Kind, tests::named};

    #[test]
    fn a_cache_is_current_if_it_equals_the_list_or_its_watch_has_passed_it() {
        let cache = Cache::new(Kind::of::<ConfigMap>(), Default::default());
        let (feed, object) = (&cache.feeds[0], named("a", json!({"resourceVersion": "5"})));
        cache.put(&object);
        cache.update(feed, |it| it.end_list(7));
        for (listed, version, expected) in [
            (&[("a", "5")][..], "9", true),
            (&[("a", "5")], "opaque", true),
            (&[("a", "8")], "9", false),
            (&[("a", "8")], "opaque", false),
            (&[("a", "5"), ("b", "8")], "9", false),
            (&[("b", "5")], "9", false),
            (&[], "9", false),
            (&[("a", "3"), ("b", "4")], "4", true),
            (&[], "7", true),
        ] {
            let mut comparison = Comparison::of(&cache, feed);
            for (name, version) in listed {
                comparison.add(&Key::new(&object.key.namespace, name), version);
            }
            let found = comparison.shows_cache_at(version);
            assert_eq!(found, expected, "{listed:?} at {version}");
        }
    }
}
