//! What each object's last reconcile asked the caches for, so that a change wakes just those that read it.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashMap},
};

use kube::core::{Selector, SelectorExt};

use crate::{
    cluster::{cache::CacheEvent, extent::Extent, seam::Query},
    model::object::Key,
};

/// A part of one cache that has been read.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Read {
    /// The cache's place among the controller's views.
    view: usize,
    extent: Extent,
}

#[derive(Default)]
pub(super) struct Dependencies {
    /// The label selectors with which each reader has read each part.
    selectors: BTreeMap<(Read, Key), Vec<Selector>>,
    reads_by_reader: HashMap<Key, Vec<Read>>,
}

impl Dependencies {
    pub fn add(&mut self, reader: &Key, view: usize, Query { extent, labels }: Query) {
        let read = Read { view, extent };
        let selectors = self
            .selectors
            .entry((read.clone(), reader.clone()))
            .or_default();
        if selectors.is_empty() {
            self.reads_by_reader
                .entry(reader.clone())
                .or_default()
                .push(read);
        }
        if !selectors.contains(&labels) {
            selectors.push(labels);
        }
    }

    pub fn forget(&mut self, reader: &Key) {
        for read in self.reads_by_reader.remove(reader).unwrap_or_default() {
            self.selectors.remove(&(read, reader.clone()));
        }
    }

    /// The readers whose answer held the object before the change, or would hold it now.
    pub fn readers(&self, view: usize, event: CacheEvent) -> Vec<Key> {
        let versions = [event.object].into_iter().chain(event.previous);
        let labels = LazyCell::new(|| Vec::from_iter(versions.map(|version| version.labels())));
        let matches = |selector: &Selector| {
            selector.selects_all() || labels.iter().any(|labels| selector.matches(labels))
        };
        let lowest_key = Key::new("", "");
        let entries = Extent::all_around(&event.object.key).flat_map(|extent| {
            let wanted = Read { view, extent };
            let rest = self.selectors.range((wanted.clone(), lowest_key.clone())..);
            rest.take_while(move |((read, _), _)| *read == wanted)
        });
        let matching = entries.filter(|(_, selectors)| selectors.iter().any(matches));
        matching.map(|((_, reader), _)| reader.clone()).collect()
    }

    pub fn all_readers(&self, view: usize) -> impl Iterator<Item = &Key> {
        let entries = self
            .selectors
            .keys()
            .filter(move |(read, _)| read.view == view);
        entries.map(|(_, reader)| reader)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{model::object::Object, tests::named};

    fn readers(of: &Dependencies, previous: Option<&Object>, object: &Object) -> Vec<String> {
        let change = CacheEvent {
            object,
            previous,
            is_removal: false,
        };
        Vec::from_iter(of.readers(1, change).iter().map(Key::to_string))
    }

    #[test]
    fn a_change_concerns_those_who_asked_for_the_object_or_a_list_that_has_it() {
        let mut dependencies = Dependencies::default();
        let object = |name| Extent::Object(Key::new("home", name));
        for (reader, view, extent) in [
            ("by-name", 1, object("a")),
            ("by-name", 1, object("a")),
            ("by-namespace", 1, Extent::of_namespace("home")),
            ("everywhere", 1, Extent::Cluster),
            ("other-name", 1, object("ab")),
            ("other-namespace", 1, Extent::of_namespace("away")),
            ("other-kind", 2, object("a")),
            ("forgotten", 1, object("a")),
        ] {
            let labels = Selector::default();
            dependencies.add(&Key::new("", reader), view, Query { extent, labels });
        }
        dependencies.forget(&Key::new("", "forgotten"));
        assert_eq!(
            readers(&dependencies, None, &named("a", json!({}))),
            ["by-name", "by-namespace", "everywhere"]
        );
    }

    #[test]
    fn a_selector_is_concerned_by_what_matches_before_or_after() {
        let mut dependencies = Dependencies::default();
        for (reader, app) in [("a", "a"), ("b", "b"), ("both", "a"), ("both", "b")] {
            let query = Query {
                extent: Extent::of_namespace("home"),
                labels: Selector::from_iter([("app", app)]),
            };
            dependencies.add(&Key::new("", reader), 1, query);
        }
        let [a, b, c] = ["a", "b", "c"].map(|app| named("pod", json!({"labels": {"app": app}})));
        assert_eq!(readers(&dependencies, None, &a), ["a", "both"]);
        assert_eq!(readers(&dependencies, Some(&b), &c), ["b", "both"]);
        assert_eq!(readers(&dependencies, Some(&c), &c), [""; 0]);
        assert_eq!(
            readers(&dependencies, None, &named("pod", json!({}))),
            [""; 0]
        );
    }
}
