//! Finds children: as this reconcile has left them, or else as the cache has them.

use std::sync::Arc;

use kube::api::ObjectMeta;
use serde_json::Value;

use crate::{
    cluster::{
        cache::Cache,
        extent::Extent,
        seam::{Scope, View},
    },
    decisions::pruning::Seen,
    model::{
        error::{Class, Error, INVALID_OBJECT, Result, TERMINATING, UNAVAILABLE},
        kind::Kind,
        object::{Key, Object},
        param_type::ParamType,
    },
    reconcile::{
        failures::Attempt,
        handle_scope::HandleScope,
        location::{require_ownable, require_watched},
        session::Session,
    },
};

/// One owner's children of one kind: [`Owns`](crate::Owns) or [`Manages`](crate::Manages) without its type.
pub(crate) struct Children {
    session: Arc<Session>,
    pub scope: HandleScope,
    pub(super) view: View,
}

impl Children {
    pub fn new(session: &Arc<Session>, param_type: ParamType, children: Scope) -> Self {
        let scope = HandleScope::new(session.into(), param_type);
        Self {
            session: session.clone(),
            view: View::new(scope.kind().clone(), children),
            scope,
        }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            session: self.session.clone(),
            scope: self.scope.in_namespace(namespace),
            view: self.view.clone(),
        }
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    pub fn get(&self, name: &str) -> Result<Option<Arc<Object>>> {
        let key = self.key(&self.scope.namespace, name)?;
        if let Some(Seen::Deleted(child)) = self.seen(&key) {
            return Ok(Some(child));
        }
        let child = self.current(&key)?;
        let child = child.filter(|child| child.is_owned_by(&self.session().owner));
        self.note(key, child.clone().map_or(Seen::NotFound, Seen::Present));
        Ok(child)
    }

    pub fn list(&self) -> Result<Vec<Arc<Object>>> {
        // The children of `Manages` can be in any namespace.
        let namespace = self
            .session
            .owner
            .key
            .namespace()
            .filter(|_| !self.are_marked());
        self.cache()?.require_readable(namespace)?;
        for child in self.cached()? {
            if self.seen(&child.key).is_none() {
                self.note(child.key.clone(), Seen::Present(child));
            }
        }
        let record = self.session().record();
        let of_kind = record
            .children
            .all()
            .filter(|(kind, _, _)| *kind == self.kind());
        let existing = of_kind.filter_map(|(_, _, seen)| match seen {
            Seen::Present(object) | Seen::Deleted(object) => Some(object.clone()),
            Seen::NotFound => None,
        });
        Ok(existing
            .filter(|child| child.is_marked() == self.are_marked())
            .collect())
    }

    /// Where the author means a child to be, whether or not it may be there.
    pub fn named(&self, child: &ObjectMeta) -> Key {
        let namespace = child.namespace.as_deref().unwrap_or(&self.scope.namespace);
        Key::new(namespace, child.name.as_deref().unwrap_or_default())
    }

    /// The owner's child of that name. Looking at it this way does not keep it from being pruned.
    pub fn existing(&self, named: &Key) -> Option<Arc<Object>> {
        let key = self.key(&named.namespace, &named.name).ok()?;
        let child = self.current(&key).ok()?;
        child.filter(|child| child.is_owned_by(&self.session.owner))
    }

    pub fn owner_is_deleted(&self) -> bool {
        self.session.owner.deleting
    }

    /// Passes on how a write to a child ended, and keeps an error for the report.
    pub fn note_writing<T>(&self, key: &Key, mut result: Result<T>) -> Result<T> {
        // If the owner's own namespace is being deleted, the owner goes too and the failure ends by itself.
        // If another one is, the failure lasts, so it is reported.
        if let Err(error) = &mut result
            && error.reason == TERMINATING
            && key.namespace != *self.session.namespace()
        {
            error.class = Class::Blocked;
        }
        // An apply also returns the child to the author. After these errors the child is unknown, so they
        // count as failed reads.
        let is_unknown = |error: &Error| [UNAVAILABLE, INVALID_OBJECT].contains(&error.reason);
        if result.as_ref().is_err_and(is_unknown) {
            return self
                .session
                .note_attempt(Attempt::Read, self.kind(), key, result);
        }
        self.session
            .note_attempt(Attempt::Write, self.kind(), key, result)
    }

    /// All the owner's cached children of this kind. Looking at them does not keep any from being pruned.
    pub(super) fn cached(&self) -> Result<Vec<Arc<Object>>> {
        let mut children = self.cache()?.owned_by(&self.session().owner);
        children.retain(|child| child.is_marked() == self.are_marked());
        Ok(children)
    }

    /// Whether these are children of `Manages`, which name their owner in an annotation.
    pub(super) fn are_marked(&self) -> bool {
        self.view.scope == Scope::Managed
    }

    pub(super) fn kind(&self) -> &Kind {
        &self.view.kind
    }

    pub(super) fn key(&self, namespace: &str, name: &str) -> Result<Key> {
        let key = self.scope.key_in(namespace, name)?;
        if !self.are_marked() {
            require_ownable(self.kind(), &key, &self.session().owner.key)?;
        }
        require_watched(self.cache()?, &Extent::Object(key.clone()))?;
        Ok(key)
    }

    pub(super) fn key_of(&self, desired: &Value) -> Result<Key> {
        let [namespace, name] =
            ["namespace", "name"].map(|field| desired["metadata"][field].as_str());
        self.key(
            namespace.unwrap_or(&self.scope.namespace),
            name.unwrap_or_default(),
        )
    }

    /// The object of that name, whoever owns it.
    pub(super) fn current(&self, key: &Key) -> Result<Option<Arc<Object>>> {
        Ok(match self.seen(key) {
            Some(Seen::Present(child)) => Some(child),
            Some(Seen::Deleted(_)) => None,
            _ => self.cache()?.get(key),
        })
    }

    pub(super) fn seen(&self, key: &Key) -> Option<Seen> {
        self.session()
            .record()
            .children
            .get(self.kind(), key)
            .cloned()
    }

    pub(super) fn note(&self, key: Key, seen: Seen) {
        let mut record = self.session().record();
        if let Seen::Present(child) = &seen {
            record.redactor.learn(self.kind(), || child.value());
        }
        if !matches!(seen, Seen::Deleted(_)) && record.children.get(self.kind(), &key).is_none() {
            record.evidence.confirmed_at = None;
        }
        match seen {
            Seen::NotFound => record.redactor.learn_unless_secret(&key.name),
            _ => record.redactor.learn_name(&key.name),
        }
        record.children.set(self.kind(), key, seen);
    }

    fn cache(&self) -> Result<&Cache> {
        self.session().cluster.cache(&self.view)
    }
}
