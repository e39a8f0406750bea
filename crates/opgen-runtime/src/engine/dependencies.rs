//! What each object's last reconcile asked the caches for, by the cache's index.

use std::collections::{BTreeMap, HashMap};

use kube::core::{Selector, SelectorExt};

use crate::{
    cluster::{cache::Change, seam::Query},
    object::Key,
};

#[derive(Default)]
pub(super) struct Dependencies {
    /// From a cache, a query's key and its reader.
    by_target: BTreeMap<(usize, Key, Key), Vec<Selector>>,
    by_reader: HashMap<Key, Vec<(usize, Key)>>,
}

impl Dependencies {
    pub fn add(&mut self, reader: &Key, cache: usize, query: Query) {
        let entry = (cache, query.key.clone(), reader.clone());
        let selectors = self.by_target.entry(entry).or_default();
        if selectors.is_empty() {
            let targets = self.by_reader.entry(reader.clone()).or_default();
            targets.push((cache, query.key));
        }
        if !selectors.contains(&query.labels) {
            selectors.push(query.labels);
        }
    }

    pub fn forget(&mut self, reader: &Key) {
        for (cache, target) in self.by_reader.remove(reader).unwrap_or_default() {
            self.by_target.remove(&(cache, target, reader.clone()));
        }
    }

    /// Those whose answer had the object before the change, or has it now.
    pub fn readers(&self, cache: usize, change: Change) -> Vec<Key> {
        let (changed, everywhere) = (&change.object.key, Key::new("", ""));
        let targets = [
            changed.clone(),
            Key::new(&changed.namespace, ""),
            everywhere.clone(),
        ];
        let versions = [change.object].into_iter().chain(change.previous);
        let labels = std::cell::LazyCell::new(|| Vec::from_iter(versions.map(|it| it.labels())));
        let matches =
            |it: &Selector| it.selects_all() || labels.iter().any(|labels| it.matches(labels));
        let entries = targets.into_iter().flat_map(|target| {
            let rest = (self.by_target).range((cache, target.clone(), everywhere.clone())..);
            rest.take_while(move |(it, _)| it.0 == cache && it.1 == target)
        });
        let matching = entries.filter(|(_, selectors)| selectors.iter().any(matches));
        matching.map(|((_, _, reader), _)| reader.clone()).collect()
    }

    pub fn all_readers(&self, cache: usize) -> impl Iterator<Item = &Key> {
        let entries = self.by_target.keys().filter(move |it| it.0 == cache);
        entries.map(|(_, _, reader)| reader)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{object::Object, tests::named};

    fn readers(of: &Dependencies, previous: Option<&Object>, object: &Object) -> Vec<String> {
        let change = Change {
            object,
            previous,
            is_removal: false,
        };
        Vec::from_iter(of.readers(1, change).iter().map(Key::to_string))
    }

    #[test]
    fn a_change_concerns_those_who_asked_for_the_object_or_a_list_that_has_it() {
        let mut dependencies = Dependencies::default();
        for (reader, cache, namespace, name) in [
            ("by-name", 1, "home", "a"),
            ("by-name", 1, "home", "a"),
            ("by-namespace", 1, "home", ""),
            ("everywhere", 1, "", ""),
            ("other-name", 1, "home", "ab"),
            ("other-namespace", 1, "away", ""),
            ("other-kind", 2, "home", "a"),
            ("forgotten", 1, "home", "a"),
        ] {
            let query = Query::of(Key::new(namespace, name));
            dependencies.add(&Key::new("", reader), cache, query);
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
                key: Key::new("home", ""),
                labels: Selector::from_iter([("app", app)]),
            };
            dependencies.add(&Key::new("", reader), 1, query);
        }
        let [a, b, c] = ["a", "b", "c"].map(|it| named("pod", json!({"labels": {"app": it}})));
        assert_eq!(readers(&dependencies, None, &a), ["a", "both"]);
        assert_eq!(readers(&dependencies, Some(&b), &c), ["b", "both"]);
        assert_eq!(readers(&dependencies, Some(&c), &c), [""; 0]);
        assert_eq!(
            readers(&dependencies, None, &named("pod", json!({}))),
            [""; 0]
        );
    }
}
