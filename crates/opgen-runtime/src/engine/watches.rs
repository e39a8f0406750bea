//! One controller's caches, and which of its objects a change in one of them concerns.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use super::queue::Queue;
use crate::{
    cluster::{
        cache::Cache,
        caches::Caches,
        seam::{Scope, View},
    },
    error::{Error, Result},
    kind::Kind,
    object::{Key, Object},
};

pub(super) struct Watches {
    pub reconciled: Arc<Cache>,
    caches: Vec<(View, Arc<Cache>)>,
    dependencies: Mutex<Dependencies>,
    /// For each cached object that has lost any.
    children_lost: Mutex<HashMap<Key, u64>>,
}

impl Watches {
    pub fn new(reconciled: View, others: &[View], shared: &mut Caches) -> Self {
        let views = [&reconciled].into_iter().chain(others);
        Self {
            reconciled: shared.of(&reconciled),
            caches: views.map(|view| (view.clone(), shared.of(view))).collect(),
            dependencies: Mutex::default(),
            children_lost: Mutex::default(),
        }
    }

    /// From now on, tells `queue` of every change.
    pub fn notify(self: &Arc<Self>, queue: &Arc<Queue>) {
        for (index, (view, cache)) in self.caches.iter().enumerate() {
            let (watches, queue, scope) = (self.clone(), queue.clone(), view.scope);
            cache.subscribe(move |change| {
                let (changed, notify) = (change.object, |key: &Key| queue.notify(key, change));
                match scope {
                    Scope::Reconciled => {
                        if change.is_removal && watches.reconciled.get(&changed.key).is_none() {
                            watches.children_lost.lock().remove(&changed.key);
                        }
                        notify(&changed.key);
                    }
                    Scope::Children => {
                        if let Some(owner) = owner_of(changed, &watches.reconciled.kind) {
                            if change.is_removal {
                                watches.count_lost_child(&owner);
                            }
                            notify(&owner);
                        }
                    }
                    Scope::All => {
                        let dependencies = watches.dependencies.lock();
                        dependencies.readers(index, &changed.key).for_each(notify);
                    }
                }
            });
        }
    }

    fn count_lost_child(&self, owner: &Key) {
        let mut counts = self.children_lost.lock();
        if self.reconciled.get(owner).is_some() {
            *counts.entry(owner.clone()).or_default() += 1;
        }
    }

    pub fn children_lost(&self, owner: &Key) -> u64 {
        self.children_lost.lock().get(owner).copied().unwrap_or(0)
    }

    /// Returns at a moment when none of its caches is behind.
    pub async fn caught_up(&self) {
        while let Some((_, cache)) = self.caches.iter().find(|it| it.1.is_behind()) {
            cache.caught_up().await;
        }
    }

    pub fn cache(&self, view: &View) -> Result<&Arc<Cache>> {
        self.find(view).map(|(_, cache)| cache)
    }

    pub fn add_dependency(&self, reader: &Key, view: &View, target: Key) -> Result<()> {
        let (index, _) = self.find(view)?;
        self.dependencies.lock().add(reader, index, target);
        Ok(())
    }

    pub fn forget_dependencies(&self, reader: &Key) {
        self.dependencies.lock().forget(reader);
    }

    pub fn forget_all_dependencies(&self) {
        *self.dependencies.lock() = Dependencies::default();
    }

    fn find(&self, view: &View) -> Result<(usize, &Arc<Cache>)> {
        let mut caches = self.caches.iter().enumerate();
        let found = caches.find_map(|(index, it)| (it.0 == *view).then_some((index, &it.1)));
        found.ok_or_else(|| Error::terminal(format!("{} was not declared", view.kind.name())))
    }
}

/// The object of `kind` that controls `child`.
fn owner_of(child: &Object, kind: &Kind) -> Option<Key> {
    let owner = child.owner.as_ref();
    let owner = owner.filter(|owner| kind.is(&owner.group, &owner.kind))?;
    let namespace = if kind.namespaced {
        &child.key.namespace
    } else {
        ""
    };
    Some(Key::new(namespace, &owner.name))
}

/// What each object's last reconcile asked the caches for, by the cache's index. An empty name
/// stands for a list.
#[derive(Default)]
struct Dependencies {
    by_target: BTreeSet<(usize, Key, Key)>,
    by_reader: HashMap<Key, Vec<(usize, Key)>>,
}

impl Dependencies {
    fn add(&mut self, reader: &Key, cache: usize, target: Key) {
        if (self.by_target).insert((cache, target.clone(), reader.clone())) {
            let targets = self.by_reader.entry(reader.clone()).or_default();
            targets.push((cache, target));
        }
    }

    fn forget(&mut self, reader: &Key) {
        for (cache, target) in self.by_reader.remove(reader).unwrap_or_default() {
            self.by_target.remove(&(cache, target, reader.clone()));
        }
    }

    fn readers(&self, cache: usize, changed: &Key) -> impl Iterator<Item = &Key> {
        let (everywhere, in_namespace) = (Key::new("", ""), Key::new(&changed.namespace, ""));
        let targets = [changed.clone(), in_namespace, everywhere.clone()];
        targets.into_iter().flat_map(move |target| {
            let rest = (self.by_target).range((cache, target.clone(), everywhere.clone())..);
            rest.take_while(move |it| it.0 == cache && it.1 == target)
                .map(|(_, _, reader)| reader)
        })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Node};
    use serde_json::json;

    use super::*;
    use crate::tests::{controller_reference, named};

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
            dependencies.add(&Key::new("", reader), cache, Key::new(namespace, name));
        }
        dependencies.forget(&Key::new("", "forgotten"));
        let changed = Key::new("home", "a");
        let readers = Vec::from_iter(dependencies.readers(1, &changed).map(|it| &*it.name));
        assert_eq!(readers, ["by-name", "by-namespace", "everywhere"]);
    }

    #[test]
    fn a_childs_change_concerns_its_controller_if_that_is_of_our_kind() {
        let (deployment, node) = (Kind::of::<Deployment>(), Kind::of::<Node>());
        for (api_version, kind, ours, expected) in [
            (
                "apps/v1",
                "Deployment",
                &deployment,
                Some(Key::new("home", "web")),
            ),
            ("acme.io/v1", "Deployment", &deployment, None),
            ("v1", "Node", &node, Some(Key::new("", "web"))),
        ] {
            let owner = controller_reference(api_version, kind, "web", "1");
            let child = named("a", json!({"ownerReferences": [owner]}));
            assert_eq!(owner_of(&child, ours), expected);
        }
    }
}
