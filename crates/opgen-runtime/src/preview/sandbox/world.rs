//! The objects as the sandbox has left them, over those that the caches were filled with.

use std::{collections::BTreeMap, sync::Arc};

use opgen_common::json::{drop_nulls, text};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{backend::Presence, journal::Id, local};
use crate::{
    cluster::{caches::SharedCache, selection::Keeps},
    decisions::desired::fold_string_data,
    model::{
        error::Result,
        kind::Kind,
        object::{Key, Object, text::Text},
    },
    reconcile::location::locate,
    webhook::direct::Conversions,
};

pub(crate) struct World {
    pub operator: &'static str,
    pub caches: Vec<SharedCache>,
    pub conversions: Conversions,
    /// The kinds that have a controller.
    reconciled: Vec<Kind>,
    entries: Mutex<BTreeMap<Id, Entry>>,
}

#[derive(Default)]
pub(super) struct Entry {
    /// `None` once it is deleted.
    current: Option<(Kind, Arc<Object>)>,
    presence: Presence,
    /// What was last applied or given.
    pub applied: Value,
    /// The patches that the server's copy lacks, to repeat on what its dry run returns.
    patches: Vec<Value>,
    ready_generation: Option<i64>,
    /// How many objects of this name have been deleted.
    predecessors: u32,
}

/// What the server would say of who owns an object's fields.
#[derive(Clone, Default)]
pub(super) struct FieldOwners {
    pub ours: Option<Text>,
    pub has_former_writer: bool,
}

impl FieldOwners {
    pub fn of(object: &Object) -> Self {
        Self {
            ours: object.owned_fields.clone(),
            has_former_writer: object.has_former_writer,
        }
    }
}

impl World {
    pub(super) fn new(
        operator: &'static str,
        caches: Vec<SharedCache>,
        conversions: Conversions,
        reconciled: Vec<Kind>,
    ) -> Self {
        Self {
            operator,
            caches,
            conversions,
            reconciled,
            entries: Mutex::default(),
        }
    }

    /// `None` if the sandbox has not touched it, and `Some(None)` if it has deleted it.
    pub fn changed(&self, kind: &Kind, key: &Key) -> Result<Option<Option<Arc<Object>>>> {
        let entries = self.entries.lock();
        let current = entries
            .get(&Id::new(kind, key))
            .map(|entry| entry.current.clone());
        drop(entries);
        match current {
            Some(Some((its, object))) => Ok(Some(Some(self.converted(&its, &object, kind)?))),
            untouched_or_deleted => Ok(untouched_or_deleted.map(|_| None)),
        }
    }

    /// As far as it is known without a request.
    pub fn get(&self, kind: &Kind, key: &Key) -> Result<Option<Arc<Object>>> {
        let mut whole = self
            .caches_of(kind)
            .filter(|cache| cache.selection.keeps == Keeps::Everything);
        let cached = || whole.find_map(|cache| cache.get(key).filter(|_| cache.kind == *kind));
        Ok(self.changed(kind, key)?.unwrap_or_else(cached))
    }

    /// Those that the sandbox has made or changed, by namespace and name.
    pub fn all_changed(&self) -> Vec<(Kind, Arc<Object>)> {
        let entries = self.entries.lock();
        Vec::from_iter(entries.values().filter_map(|entry| entry.current.clone()))
    }

    /// Stores an object that somebody else has applied, with its status if it has one. In an object that
    /// exists, it changes only what differs from the last time.
    pub fn give(&self, kind: &Kind, mut given: Value, namespace: &str) -> Result<Arc<Object>> {
        let key = key_of(kind, &given, namespace)?;
        given["metadata"]["namespace"] = kind.namespaced.then_some(&*key.namespace).into();
        if kind.is("", "Secret") {
            fold_string_data(&mut given);
        }
        drop_nulls(&mut given);
        let Some(before) = self.get(kind, &key)? else {
            let object = self.create(kind, &key, given.clone(), FieldOwners::default())?;
            self.with_entry(kind, &key, |entry| entry.applied = without_status(given));
            return Ok(object);
        };
        let body = without_status(given.clone());
        let earlier = self.with_entry(kind, &key, |entry| {
            std::mem::replace(&mut entry.applied, body.clone())
        });
        let mut after = local::applied(before.value(), &earlier, &body);
        if !given["status"].is_null() {
            after["status"] = given["status"].take();
            self.with_entry(kind, &key, |entry| entry.ready_generation = None);
        }
        self.update(kind, &before, after, FieldOwners::default())
    }

    /// Stores the answer to a dry run of somebody else's write.
    pub fn give_judged(&self, kind: &Kind, object: &Arc<Object>, is_new: bool) -> Result<()> {
        if is_new {
            self.create(kind, &object.key, object.value(), FieldOwners::of(object))?;
        } else {
            self.put(kind, object)?
        }
        Ok(())
    }

    /// Until its spec changes. Returns whether that is news.
    pub fn mark_ready(&self, kind: &Kind, object: &Arc<Object>) -> Result<bool> {
        if self.is_ready(kind, &object.key) {
            return Ok(false);
        }
        let status = local::ready_status(kind, &object.value());
        if !status.is_null() {
            self.patch(kind, object, &json!({"status": status}))?;
        }
        self.with_entry(kind, &object.key, |entry| {
            entry.ready_generation = object.generation()
        });
        Ok(true)
    }

    pub(super) fn is_ready(&self, kind: &Kind, key: &Key) -> bool {
        let entries = self.entries.lock();
        entries.get(&Id::new(kind, key)).is_some_and(|entry| {
            let current = entry
                .current
                .as_ref()
                .filter(|_| entry.ready_generation.is_some());
            current.is_some_and(|(_, object)| object.generation() == entry.ready_generation)
        })
    }

    /// As the server does to an object that has finalizers.
    pub fn mark_deleted(&self, kind: &Kind, object: &Arc<Object>) -> Result<Arc<Object>> {
        self.patch(
            kind,
            object,
            &json!({"metadata": {"deletionTimestamp": local::TIME}}),
        )
    }

    pub fn patch(&self, kind: &Kind, before: &Arc<Object>, patch: &Value) -> Result<Arc<Object>> {
        let after = self.update(
            kind,
            before,
            local::merged(before.value(), patch),
            FieldOwners::of(before),
        )?;
        self.note_patch(kind, before, &after, patch);
        Ok(after)
    }

    pub(super) fn note_patch(
        &self,
        kind: &Kind,
        before: &Arc<Object>,
        after: &Arc<Object>,
        patch: &Value,
    ) {
        if !Arc::ptr_eq(before, after) && self.presence(kind, &after.key) == Presence::Stored {
            self.with_entry(kind, &after.key, |entry| entry.patches.push(patch.clone()));
        }
    }

    pub(super) fn create(
        &self,
        kind: &Kind,
        key: &Key,
        object: Value,
        owners: FieldOwners,
    ) -> Result<Arc<Object>> {
        let presence = self.presence_once_created(kind, key);
        let predecessors = self.with_entry(kind, key, |entry| {
            entry.presence = presence;
            entry.predecessors
        });
        let seed = format!("{} {} {predecessors}", kind.group(), Id::new(kind, key));
        let object = self.parsed(&local::first_version(object, &seed), owners)?;
        self.put(kind, &object)?;
        Ok(object)
    }

    /// Returns `before` itself if nothing has changed.
    pub(super) fn update(
        &self,
        kind: &Kind,
        before: &Arc<Object>,
        after: Value,
        owners: FieldOwners,
    ) -> Result<Arc<Object>> {
        let Some(after) = local::next_version(&before.value(), after) else {
            return Ok(before.clone());
        };
        let after = self.parsed(&after, owners)?;
        self.put(kind, &after)?;
        Ok(after)
    }

    pub fn remove(&self, kind: &Kind, object: &Arc<Object>) {
        self.with_entry(kind, &object.key, |entry| {
            *entry = Entry {
                presence: entry.presence,
                predecessors: entry.predecessors + 1,
                ..Entry::default()
            }
        });
        self.caches_of(kind)
            .for_each(|cache| cache.remove(object.clone()));
    }

    /// Those that Kubernetes would delete with `owner`.
    pub(super) fn dependents_of(&self, owner: &Object) -> Vec<(Kind, Arc<Object>)> {
        let mut found = BTreeMap::new();
        for cache in self
            .caches
            .iter()
            .filter(|cache| cache.selection.keeps == Keeps::Everything)
        {
            for child in cache.owned_by(owner) {
                if !child.is_marked() && !child.deleting {
                    found.insert(
                        Id::new(&cache.kind, &child.key),
                        (cache.kind.clone(), child),
                    );
                }
            }
        }
        found.into_values().collect()
    }

    /// Whether a controller of this operator has to clean up before `object` can go.
    pub(super) fn is_held(&self, kind: &Kind, object: &Object) -> bool {
        self.reconciled
            .iter()
            .any(|reconciled| reconciled.is(kind.group(), kind.name()))
            && !text(&object.value()["metadata"]["finalizers"][0]).is_empty()
    }

    pub(super) fn presence(&self, kind: &Kind, key: &Key) -> Presence {
        let entries = self.entries.lock();
        entries
            .get(&Id::new(kind, key))
            .map(|entry| entry.presence)
            .unwrap_or_default()
    }

    pub(super) fn presence_once_created(&self, kind: &Kind, key: &Key) -> Presence {
        match self.entries.lock().get(&Id::new(kind, key)) {
            Some(entry) if entry.presence != Presence::New => Presence::Replacing,
            _ => Presence::New,
        }
    }

    /// An object of that name that the server lacks, as only the sandbox has made it.
    pub(super) fn new_object_named(&self, name: &str) -> Option<Id> {
        let entries = self.entries.lock();
        let mut new = entries
            .iter()
            .filter(|(_, entry)| entry.presence == Presence::New);
        new.find(|(id, _)| *id.key.name == *name)
            .map(|(id, _)| id.clone())
    }

    /// What was last applied to it, and the patches that the server's copy lacks.
    pub(super) fn notes(&self, kind: &Kind, key: &Key) -> (Value, Vec<Value>) {
        let entries = self.entries.lock();
        let entry = entries.get(&Id::new(kind, key));
        entry
            .map(|entry| (entry.applied.clone(), entry.patches.clone()))
            .unwrap_or_default()
    }

    /// Only for an object that the sandbox has stored, or is about to.
    pub(super) fn with_entry<T>(
        &self,
        kind: &Kind,
        key: &Key,
        work: impl FnOnce(&mut Entry) -> T,
    ) -> T {
        work(self.entries.lock().entry(Id::new(kind, key)).or_default())
    }

    pub(super) fn parsed(&self, object: &Value, owners: FieldOwners) -> Result<Arc<Object>> {
        let mut object = Object::parse(&object.to_string(), self.operator)?;
        object.owned_fields = owners.ours;
        object.has_former_writer = owners.has_former_writer;
        Ok(Arc::new(object))
    }

    /// `object` is of the kind `its`.
    pub fn converted(
        &self,
        its: &Kind,
        object: &Arc<Object>,
        wanted: &Kind,
    ) -> Result<Arc<Object>> {
        if its.resource.version == wanted.resource.version {
            return Ok(object.clone());
        }
        let converted = self.conversions.convert(object.value(), wanted)?;
        self.parsed(&converted, FieldOwners::of(object))
    }

    fn put(&self, kind: &Kind, object: &Arc<Object>) -> Result<()> {
        self.with_entry(kind, &object.key, |entry| {
            entry.current = Some((kind.clone(), object.clone()))
        });
        for cache in self.caches_of(kind) {
            let object = self.converted(kind, object, &cache.kind)?;
            if cache.selection.selects(&object) {
                cache.put(&object)
            } else {
                cache.remove(object)
            }
        }
        Ok(())
    }

    fn caches_of(&self, kind: &Kind) -> impl Iterator<Item = &SharedCache> {
        self.caches
            .iter()
            .filter(|cache| cache.kind.is(kind.group(), kind.name()))
    }
}

fn without_status(object: Value) -> Value {
    local::merged(object, &json!({"status": null}))
}

/// `namespace` is for an object that names none.
pub(crate) fn key_of(kind: &Kind, object: &Value, namespace: &str) -> Result<Key> {
    let metadata = &object["metadata"];
    let own = Some(text(&metadata["namespace"])).filter(|namespace| !namespace.is_empty());
    locate(kind, own.unwrap_or(namespace), text(&metadata["name"]))
}
