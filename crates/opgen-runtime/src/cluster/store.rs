//! The objects of one cache, by name and by owner.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::object::{Key, Object};

#[derive(Default)]
pub(super) struct Store {
    objects: BTreeMap<Key, Arc<Object>>,
    by_owner: BTreeSet<(Arc<str>, Key)>,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Arc<Object>> {
        self.objects.get(key)
    }

    /// The objects of one namespace, or all of them if it is empty.
    pub fn list(&self, namespace: &str) -> impl Iterator<Item = &Arc<Object>> {
        let rest = self.objects.range(Key::new(namespace, "")..);
        rest.take_while(move |(key, _)| namespace.is_empty() || *key.namespace == *namespace)
            .map(|(_, object)| object)
    }

    pub fn owned_by(&self, owner: &Object) -> impl Iterator<Item = &Arc<Object>> {
        let rest = self.by_owner.range((owner.uid.clone(), Key::new("", ""))..);
        rest.take_while(|(uid, _)| *uid == owner.uid)
            .filter_map(|(_, key)| self.objects.get(key))
    }

    /// Returns the object that had its name.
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
