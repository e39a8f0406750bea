//! One controller's caches, and which of its objects a change in one of them concerns.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use opgen_common::json::list;
use parking_lot::Mutex;

use super::{
    dependencies::Dependencies,
    queue::{Priority, Queue},
    views::Views,
};
use crate::{
    cluster::{
        cache::{Cache, Change},
        caches::Caches,
        seam::{Query, Scope, View},
    },
    controller::Spec,
    error::Result,
    object::{Key, Object},
    panics::caught_now,
    reconcile::settings::{ChangeFilter, ControllerSettings},
};

pub(super) struct Watches {
    pub reconciled: Arc<Cache>,
    pub views: Arc<Views>,
    dependencies: Mutex<Dependencies>,
    /// For each cached object that has lost any.
    children_lost: Mutex<HashMap<Key, u64>>,
    /// The objects that had the `orphan` finalizer. It may be gone again before they are reconciled.
    orphaning: Mutex<HashSet<Key>>,
}

impl Watches {
    pub fn new(spec: &Spec, shared: &mut Caches) -> Self {
        let (reconciled, views) = Views::of_controller(spec, shared);
        Self {
            views: Arc::new(views),
            reconciled,
            dependencies: Mutex::default(),
            children_lost: Mutex::default(),
            orphaning: Mutex::default(),
        }
    }

    /// From now on, tells `queue` of every change that passes the filters of its kind.
    pub fn notify(self: &Arc<Self>, queue: &Arc<Queue>, controller: &Arc<ControllerSettings>) {
        for (index, (view, cache)) in self.views.0.iter().enumerate() {
            let filters = controller
                .change_filters
                .iter()
                .filter(|(kind, _)| *kind == view.kind);
            let filters = Vec::from_iter(filters.map(|(_, filter)| filter.clone()));
            let (watches, changed, scope) = (self.clone(), queue.clone(), view.scope);
            let controller = controller.clone();
            cache.subscribe(move |change| {
                let concerned = watches.concerned(index, scope, change);
                if !concerned.is_empty() && matters(change, scope, &filters, &controller) {
                    concerned.iter().for_each(|key| changed.notify(key, change));
                }
            });
            // Those that did not read the kind may still have children of it to prune.
            let (reconciled, waking) = (self.reconciled.clone(), queue.clone());
            cache.subscribe_to_recoveries(move || {
                for object in reconciled.list("") {
                    waking.wake(&object.key, Priority::Backlog);
                }
            });
            let (watches, queue) = (self.clone(), queue.clone());
            cache.subscribe_to_gaps(move || {
                let dependencies = watches.dependencies.lock();
                dependencies
                    .all_readers(index)
                    .for_each(|key| queue.wake(key, Priority::Backlog));
            });
        }
    }

    fn concerned(&self, index: usize, scope: Scope, change: Change) -> Vec<Key> {
        let changed = change.object;
        match scope {
            Scope::Reconciled => {
                if change.is_removal && self.reconciled.get(&changed.key).is_none() {
                    self.children_lost.lock().remove(&changed.key);
                }
                self.note_orphaning(change);
                vec![changed.key.clone()]
            }
            Scope::Children | Scope::Managed => {
                let owner = changed.owner_of_kind(&self.reconciled.kind);
                if let Some(owner) = owner.as_ref().filter(|_| change.is_removal) {
                    self.count_lost_child(owner);
                }
                Vec::from_iter(owner)
            }
            Scope::All | Scope::Metadata | Scope::Followed => {
                self.dependencies.lock().readers(index, change)
            }
        }
    }

    fn note_orphaning(&self, change: Change) {
        let object = change.object;
        if change.is_removal {
            self.orphaning.lock().remove(&object.key);
        } else if object.deleting
            && list(&object.value()["metadata"]["finalizers"]).contains(&"orphan".into())
        {
            self.orphaning.lock().insert(object.key.clone());
        }
    }

    pub fn saw_orphaning(&self, owner: &Key) -> bool {
        self.orphaning.lock().contains(owner)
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

    pub fn add_dependency(&self, reader: &Key, view: &View, query: Query) -> Result<()> {
        let (index, _) = self.views.find(view)?;
        self.dependencies.lock().add(reader, index, query);
        Ok(())
    }

    pub fn forget_dependencies(&self, reader: &Key) {
        self.dependencies.lock().forget(reader);
    }

    pub fn forget_all_dependencies(&self) {
        *self.dependencies.lock() = Dependencies::default();
    }
}

/// No filter hides what the runtime's own promises rest on: an object that comes, goes or is being
/// deleted, and a change to what the runtime does for one that is reconciled.
fn matters(
    change: Change,
    scope: Scope,
    filters: &[ChangeFilter],
    controller: &ControllerSettings,
) -> bool {
    let (Some(old), new) = (
        change.previous.filter(|_| !filters.is_empty()),
        change.object,
    ) else {
        return true;
    };
    let standing = |object: &Object| {
        let finalizers = object.value()["metadata"]["finalizers"].clone();
        (
            object.generation(),
            finalizers,
            caught_now(|| controller.works_on(object)),
        )
    };
    old.deleting != new.deleting
        || scope == Scope::Reconciled && standing(old) != standing(new)
        || filters.iter().any(|filter| filter(old, new))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Node};
    use serde_json::json;

    use super::*;
    use crate::{
        kind::Kind,
        tests::{controller_reference, named},
    };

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
            assert_eq!(child.owner_of_kind(ours), expected);
        }
    }
}
