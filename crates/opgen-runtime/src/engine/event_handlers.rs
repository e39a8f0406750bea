//! Turns the changes in one controller's caches into entries in its queue.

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
        cache::{Cache, CacheEvent, Notification, Subscriber},
        seam::{Query, Scope, View},
    },
    model::{
        error::Result,
        object::{Key, Object},
    },
    reconcile::settings::ControllerSettings,
    system::panics::caught_now,
};

pub(super) struct EventHandlers {
    /// The objects that the controller reconciles.
    pub reconciled: Arc<Cache>,
    pub views: Arc<Views>,
    controller: Arc<ControllerSettings>,
    queue: Arc<Queue>,
    dependencies: Mutex<Dependencies>,
    /// How many of its children have been seen to go, for each cached object that has lost any.
    children_lost: Mutex<HashMap<Key, u64>>,
    /// The objects that had the `orphan` finalizer. It may be gone again before they are reconciled.
    orphaning: Mutex<HashSet<Key>>,
}

impl Subscriber for EventHandlers {
    fn notify(&self, index: usize, notification: Notification) {
        let Some(view) = self.views.at(index) else {
            return;
        };
        match notification {
            Notification::Changed(event) => {
                let concerned = self.concerned(index, view.scope, event);
                if !concerned.is_empty() && self.passes_filters(view, event) {
                    concerned
                        .iter()
                        .for_each(|key| self.queue.notify(key, event));
                }
            }
            Notification::Gap => {
                for reader in self.dependencies.lock().all_readers(index) {
                    self.queue.wake(reader, Priority::Backlog);
                }
            }
            // Objects that did not read the kind may still have children of it to prune.
            Notification::Recovered => self.wake_all(),
        }
    }
}

impl EventHandlers {
    /// Subscribes to every one of the `views`, for as long as the result lives.
    pub fn subscribed(
        reconciled: Arc<Cache>,
        views: Views,
        controller: Arc<ControllerSettings>,
        queue: Arc<Queue>,
    ) -> Arc<Self> {
        let handlers = Arc::new(Self {
            reconciled,
            views: Arc::new(views),
            controller,
            queue,
            dependencies: Mutex::default(),
            children_lost: Mutex::default(),
            orphaning: Mutex::default(),
        });
        for (index, cache) in handlers.views.caches().enumerate() {
            cache.subscribe(Arc::<Self>::downgrade(&handlers), index);
        }
        handlers
    }

    pub fn wake_all(&self) {
        for object in self.reconciled.all() {
            self.queue.wake(&object.key, Priority::Backlog);
        }
    }

    /// The objects to reconcile because of `event` in the view at `index`.
    fn concerned(&self, index: usize, scope: Scope, event: CacheEvent) -> Vec<Key> {
        let changed = event.object;
        match scope {
            Scope::Reconciled => {
                if event.is_removal && self.reconciled.get(&changed.key).is_none() {
                    self.children_lost.lock().remove(&changed.key);
                }
                self.note_orphaning(event);
                vec![changed.key.clone()]
            }
            Scope::Children | Scope::Managed => {
                let owner = changed.owner_of_kind(&self.reconciled.kind);
                if let Some(owner) = owner.as_ref().filter(|_| event.is_removal) {
                    self.count_lost_child(owner);
                }
                Vec::from_iter(owner)
            }
            Scope::All | Scope::Metadata | Scope::Followed => {
                self.dependencies.lock().readers(index, event)
            }
        }
    }

    /// Whether the author's `changes_matter` filters let `event` through. They cannot hide what the runtime's
    /// own promises rest on: an object that comes, goes or is being deleted, and a change to the spec, the
    /// finalizers or the pausing of one that is reconciled.
    fn passes_filters(&self, view: &View, event: CacheEvent) -> bool {
        let filters = self.controller.change_filters.iter();
        let mut filters = filters.filter(|(kind, _)| *kind == view.kind).peekable();
        let Some(old) = event.previous.filter(|_| filters.peek().is_some()) else {
            return true;
        };
        let new = event.object;
        let what_the_runtime_acts_on = |object: &Object| {
            let finalizers = object.value()["metadata"]["finalizers"].clone();
            let is_worked_on = caught_now(|| self.controller.works_on(object));
            (object.generation(), finalizers, is_worked_on)
        };
        old.deleting != new.deleting
            || view.scope == Scope::Reconciled
                && what_the_runtime_acts_on(old) != what_the_runtime_acts_on(new)
            || filters.any(|(_, matters)| matters(old, new))
    }

    fn note_orphaning(&self, event: CacheEvent) {
        let object = event.object;
        if event.is_removal {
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

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Node};
    use serde_json::json;

    use super::*;
    use crate::{
        model::kind::Kind,
        tests::{controller_reference, named},
    };

    #[test]
    fn a_childs_change_concerns_its_controller_if_that_is_of_our_kind() {
        let deployment = Kind::of::<Deployment>();
        let node = Kind::of::<Node>();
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
