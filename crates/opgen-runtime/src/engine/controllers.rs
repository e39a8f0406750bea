//! The controllers of one operator, for whoever knows an object and not who reconciles it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::queue::{Priority, Queue};
use crate::{
    cluster::cache::Cache,
    model::{kind::Kind, object::Key},
};

/// A kind is not a controller's identity: what is asked here of a kind goes to each of its controllers.
#[derive(Default)]
pub(crate) struct Controllers(Mutex<Vec<Registered>>);

#[derive(Clone)]
struct Registered {
    objects: Arc<Cache>,
    queue: Arc<Queue>,
}

impl Controllers {
    pub(super) fn add(&self, objects: Arc<Cache>, queue: Arc<Queue>) {
        self.0.lock().push(Registered { objects, queue });
    }

    /// Whether no controller of `kind` has that object. There is no answer if the kind has no controller.
    pub fn have_lost(&self, kind: &Kind, key: &Key) -> Option<bool> {
        let controllers = self.of(kind);
        let has_lost = |Registered { objects, .. }: &Registered| {
            !objects.is_behind() && objects.get(key).is_none()
        };
        (!controllers.is_empty()).then(|| controllers.iter().all(has_lost))
    }

    /// Queues that object, or without a key, all of the kind. Returns false if nothing will be reconciled.
    pub(super) fn wake(&self, kind: &Kind, key: Option<&Key>) -> bool {
        let mut is_woken = false;
        for Registered { objects, queue } in self.of(kind) {
            let (woken, priority) = match key {
                Some(key) => (Vec::from_iter(objects.get(key)), Priority::Fresh),
                None => (objects.all(), Priority::Backlog),
            };
            for object in &woken {
                queue.wake(&object.key, priority);
            }
            is_woken |= queue.is_open() && (key.is_none() || !woken.is_empty());
        }
        is_woken
    }

    /// The controllers of any version of `kind`.
    fn of(&self, kind: &Kind) -> Vec<Registered> {
        let all = self.0.lock();
        let of_kind = all
            .iter()
            .filter(|entry| entry.objects.kind.is(kind.group(), kind.name()));
        of_kind.cloned().collect()
    }
}
