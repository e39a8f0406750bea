//! One reconcile of one object: what its handles share, and what it has done so far.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, Worker, memory::Memory, queue::Stamp, redact::Redactor, worker::Interest};
use crate::{
    Error, Readiness, Result,
    cache::Cache,
    error::Class,
    kind::Kind,
    object::{Key, Object},
};

pub struct Session {
    pub(super) worker: Arc<Worker>,
    /// The object as the reconcile found it.
    pub(super) owner: Arc<Object>,
    pub(super) owner_value: Value,
    record: Mutex<Record>,
}

pub(super) struct Record {
    pub memory: Memory,
    /// The owner after this reconcile's own writes.
    pub latest: Arc<Object>,
    pub owner_confirmed: bool,
    pub children: Vec<Child>,
    /// Children that are safe from pruning though not among those, by qualified plural.
    pub kept: HashSet<(String, Key)>,
    /// Judging a child means parsing it, and the author and the verdict both ask.
    pub judged: Vec<(Arc<Object>, Readiness)>,
    pub fight: Option<Fight>,
    pub writes: Vec<Write>,
    pub redactor: Redactor,
}

/// A child that the reconcile asked for.
pub(super) struct Child {
    pub cache: Arc<Cache>,
    pub key: Key,
    pub state: ChildState,
}

#[derive(Clone)]
pub(super) enum ChildState {
    Present(Arc<Object>),
    NotFound,
    Deleted(Arc<Object>),
}

pub(super) struct Fight {
    pub message: String,
    pub resume_after: Duration,
}

pub(super) enum Write {
    Stored(Arc<Cache>, Arc<Object>),
    Removed(Arc<Cache>, Arc<Object>),
}

impl Write {
    /// Returns once the cache shows this write.
    pub async fn echo(&self) {
        match self {
            Self::Stored(cache, object) => cache.caught_up_with(object).await,
            Self::Removed(cache, object) => cache.moved_past(object).await,
        }
    }

    pub fn stamp(&self) -> Option<Stamp> {
        match self {
            Self::Stored(_, object) => Some(Stamp::of(object)),
            Self::Removed(..) => None,
        }
    }
}

impl Session {
    pub(super) fn new(worker: Arc<Worker>, owner: Arc<Object>, mut memory: Memory) -> Self {
        if memory.uid.as_ref() != Some(&owner.uid) {
            memory = Memory::default();
            memory.uid = Some(owner.uid.clone());
        }
        let mut redactor = Redactor::default();
        redactor.learn(&worker.spec.kind, || owner.value());
        Self {
            record: Mutex::new(Record {
                memory,
                latest: owner.clone(),
                owner_confirmed: false,
                children: Vec::new(),
                kept: HashSet::new(),
                judged: Vec::new(),
                fight: None,
                writes: Vec::new(),
                redactor,
            }),
            owner_value: owner.value(),
            worker,
            owner,
        }
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    pub(super) fn close(&self) -> (Memory, Vec<Write>) {
        let record = &mut *self.record();
        (
            std::mem::take(&mut record.memory),
            std::mem::take(&mut record.writes),
        )
    }

    pub(crate) fn context(&self) -> &Context {
        &self.worker.context
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.owner.key.namespace
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.record().redactor.redact(text)
    }

    pub(super) fn note_secrets(&self, kind: &Kind, object: &Object) {
        self.record().redactor.learn(kind, || object.value());
    }

    pub(super) fn keep(&self, kind: &Kind, key: &Key) {
        let child = (kind.qualified_plural(), key.clone());
        self.record().kept.insert(child);
    }

    /// Reading a child keeps it, through whichever handle.
    fn note_read(&self, kind: &Kind, object: &Object) {
        self.note_secrets(kind, object);
        if object.is_owned_by(&self.owner) {
            self.keep(kind, &object.key);
        }
    }

    pub(crate) fn decode_owner<K: DeserializeOwned>(&self) -> Result<K> {
        let decoded = self.owner.decode().or_else(|error| {
            // A CRD may let the spec be left out, which kube's types do not.
            let mut object = self.owner_value.as_object().cloned().unwrap_or_default();
            match object.insert("spec".to_owned(), Value::Object(Default::default())) {
                None => serde_json::from_str(&Value::Object(object).to_string()),
                Some(_) => Err(error),
            }
        });
        decoded.map_err(undecodable)
    }

    pub(super) fn finalizers(&self) -> Vec<&str> {
        let finalizers = self.owner_value["metadata"]["finalizers"].as_array();
        let finalizers = finalizers.into_iter().flatten();
        finalizers.filter_map(Value::as_str).collect()
    }

    pub(crate) async fn read(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<Object>>> {
        let key = locate(kind, namespace, name)?;
        let found = self.context().api.get(kind, &key).await;
        let found = found.map_err(|error| {
            Error::from(error).while_doing(format!("cannot read {} {key}", kind.name()))
        })?;
        Ok(found.inspect(|object| self.note_read(kind, object)))
    }

    pub(crate) fn watched(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<Object>>> {
        let key = locate(kind, namespace, name)?;
        let found = self.depend_on(kind, key.clone())?.get(&key);
        Ok(found.inspect(|object| self.note_read(kind, object)))
    }

    pub(crate) fn all_watched(&self, kind: &Kind, namespace: &str) -> Result<Vec<Arc<Object>>> {
        let namespace = if kind.namespaced { namespace } else { "" };
        let found = self.depend_on(kind, Key::new(namespace, ""))?;
        let found = found.list(namespace);
        for object in &found {
            self.note_read(kind, object);
        }
        Ok(found)
    }

    /// Registers before the caller reads, so that no change falls between the two.
    fn depend_on(&self, kind: &Kind, target: Key) -> Result<&Cache> {
        let (index, cache) = find_cache(&self.worker.watched, kind)?;
        require_watched(cache, &target)?;
        let interest = Interest {
            cache: index,
            target,
            reader: self.owner.key.clone(),
        };
        if self.worker.register(interest.clone()) {
            self.record().memory.interests.push(interest);
        }
        Ok(cache)
    }
}

fn undecodable(error: serde_json::Error) -> Error {
    // The position is in the cache's copy, which nobody else sees.
    let position = format!(" at line {} column {}", error.line(), error.column());
    let cause = error.to_string().replace(&position, "");
    let message = format!("the object does not fit the operator's type: {cause}");
    Error::new(Class::Terminal, "InvalidObject", message)
}

pub(super) fn find_cache<'a>(
    caches: &'a [Arc<Cache>],
    kind: &Kind,
) -> Result<(usize, &'a Arc<Cache>)> {
    let mut caches = caches.iter().enumerate();
    let found = caches.find(|(_, cache)| cache.kind == *kind);
    found.ok_or_else(|| Error::terminal(format!("{} was not declared", kind.name())))
}

pub(super) fn out_of_scope(message: String) -> Error {
    Error::new(Class::Terminal, "OutOfScope", message)
}

pub(super) fn locate(kind: &Kind, namespace: &str, name: &str) -> Result<Key> {
    let what = kind.name();
    if name.is_empty() {
        return Err(Error::terminal(format!("a {what} needs a name")));
    }
    match (kind.namespaced, namespace) {
        (false, _) => Ok(Key::new("", name)),
        (true, "") => Err(out_of_scope(format!(
            "{what} {name} needs a namespace, as the object being reconciled has none; \
             set metadata.namespace or use in_namespace"
        ))),
        (true, _) => Ok(Key::new(namespace, name)),
    }
}

pub(super) fn require_watched(cache: &Cache, key: &Key) -> Result<()> {
    if key.namespace.is_empty() || cache.covers(&key.namespace) {
        return Ok(());
    }
    Err(out_of_scope(format!(
        "{} {key} is in a namespace that this operator does not watch; \
         add it to WATCH_NAMESPACE (the chart's watchNamespaces)",
        cache.kind.name()
    )))
}
