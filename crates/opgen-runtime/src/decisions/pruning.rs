//! Which children a reconcile has asked for, and so which are pruned.

use std::{collections::HashSet, sync::Arc};

use crate::{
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
        let found = children.find(|it| it.1 == *key && it.0 == *kind);
        found.map(|(_, _, seen)| seen)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Kind, &Seen)> {
        self.seen.iter().map(|(kind, _, seen)| (kind, seen))
    }

    pub fn set(&mut self, kind: &Kind, key: Key, seen: Seen) {
        match self.seen.iter_mut().find(|it| it.1 == key && it.0 == *kind) {
            Some(child) => child.2 = seen,
            None => self.seen.push((kind.clone(), key, seen)),
        }
    }

    pub fn keep(&mut self, kind: &Kind, key: &Key) {
        self.kept.insert((kind.qualified_plural(), key.clone()));
    }

    /// Those of an owner's `children` to delete once a reconcile has run to its end.
    pub fn to_prune(
        &self,
        kind: &Kind,
        mut children: Vec<Arc<Object>>,
        prunes_claims: bool,
    ) -> Vec<Arc<Object>> {
        let holds_data = kind.is("", "PersistentVolumeClaim") && !prunes_claims;
        children.retain(|child| {
            let is_wanted = self.get(kind, &child.key).is_some()
                || (self.kept).contains(&(kind.qualified_plural(), child.key.clone()));
            !holds_data && !is_wanted && !child.deleting
        });
        children
    }
}
