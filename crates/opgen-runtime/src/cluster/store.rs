//! The objects of one cache, by name and by owner.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::model::object::{Key, Object};

#[derive(Default)]
pub(super) struct Store {
    objects: BTreeMap<Key, Arc<Object>>,
    by_owner: BTreeSet<(Arc<str>, Key)>,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.objects.get(key)
    }

    /// The objects of one namespace, or without one, all of them.
    pub fn list(&self, namespace: Option<&str>) -> impl Iterator<Item = &Arc<Object>> {
        let first = Key::new(namespace.unwrap_or_default(), "");
        let rest = self.objects.range(first..);
        rest.take_while(move |(key, _)| namespace.is_none_or(|wanted| *key.namespace == *wanted))
            .map(|(_, object)| object)
    }

    pub fn owned_by(&self, owner: &Object) -> impl Iterator<Item = &Arc<Object>> {
        let rest = self.by_owner.range((owner.uid.clone(), Key::new("", ""))..);
        rest.take_while(|(uid, _)| *uid == owner.uid)
            .filter_map(|(_, key)| self.objects.get(key))
    }

    /// Stores `object`, and returns the one that had its name before.
    pub fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let old = self.remove(&object.key);
        if let Some(owner) = &object.owner {
            let entry = (owner.uid.clone(), object.key.clone());
            self.by_owner.insert(entry);
        }
        self.objects.insert(object.key.clone(), object);
        old
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Object>> {
        let old = self.objects.remove(key)?;
        if let Some(owner) = &old.owner {
            self.by_owner.remove(&(owner.uid.clone(), key.clone()));
        }
        Some(old)
    }
}
