//! Which children a reconcile has asked for, and so which are pruned.

use std::{collections::HashSet, sync::Arc};

use crate::model::{
    kind::Kind,
    object::{Key, Object},
};

/// What a reconcile last saw of a child.
#[derive(Clone)]
pub(crate) enum Seen {
    Present(Arc<Object>),
    NotFound,
    Deleted(Arc<Object>),
}

#[derive(Default)]
pub(crate) struct ChildrenInUse {
    /// In the order in which they were first asked for.
    seen: Vec<(Kind, Key, Seen)>,
    /// Those that are safe from pruning though not among them, by qualified plural, as any
    /// version of a kind names the same objects.
    kept: HashSet<(String, Key)>,
}

impl ChildrenInUse {
    pub fn get(&self, kind: &Kind, key: &Key) -> Option<&Seen> {
        let mut children = self.seen.iter();
        let found = children.find(|(its_kind, its_key, _)| *its_key == *key && *its_kind == *kind);
        found.map(|(_, _, seen)| seen)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Kind, &Key, &Seen)> {
        self.seen.iter().map(|(kind, key, seen)| (kind, key, seen))
    }

    pub fn set(&mut self, kind: &Kind, key: Key, seen: Seen) {
        match self
            .seen
            .iter_mut()
            .find(|(its_kind, its_key, _)| *its_key == key && *its_kind == *kind)
        {
            Some(child) => child.2 = seen,
            None => self.seen.push((kind.clone(), key, seen)),
        }
    }

    pub fn keep(&mut self, kind: &Kind, key: &Key) {
        self.kept.insert((kind.qualified_plural(), key.clone()));
    }

    /// The others are pruned once the reconcile has run to its end.
    pub fn is_asked_for(&self, kind: &Kind, key: &Key) -> bool {
        self.get(kind, key).is_some() || self.kept.contains(&(kind.qualified_plural(), key.clone()))
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{
        autoscaling::{v1, v2},
        core::v1::{ConfigMap, Secret},
    };
    use serde_json::json;

    use super::*;
    use crate::tests::named;

    fn prunes(in_use: &ChildrenInUse, kind: &Kind) -> bool {
        !in_use.is_asked_for(kind, &Key::new("home", "a"))
    }

    #[test]
    fn a_child_that_was_asked_for_in_any_way_stays() {
        let map = Kind::of::<ConfigMap>();
        let secret = Kind::of::<Secret>();
        let child = named("a", json!({}));
        for (kind, namespace, name, is_pruned) in [
            (&map, "home", "a", false),
            (&map, "home", "b", true),
            (&map, "away", "a", true),
            (&secret, "home", "a", true),
        ] {
            let key = Key::new(namespace, name);
            let mut kept = ChildrenInUse::default();
            kept.keep(kind, &key);
            assert_eq!(prunes(&kept, &map), is_pruned, "{key}");
            for seen in [
                Seen::NotFound,
                Seen::Present(child.clone()),
                Seen::Deleted(child.clone()),
            ] {
                let mut in_use = ChildrenInUse::default();
                in_use.set(kind, key.clone(), seen);
                assert_eq!(prunes(&in_use, &map), is_pruned, "{key}");
            }
        }
    }

    #[test]
    fn a_child_that_is_kept_in_another_version_stays() {
        let mut in_use = ChildrenInUse::default();
        in_use.keep(
            &Kind::of::<v1::HorizontalPodAutoscaler>(),
            &Key::new("home", "a"),
        );
        assert!(!prunes(&in_use, &Kind::of::<v2::HorizontalPodAutoscaler>()));
    }
}
