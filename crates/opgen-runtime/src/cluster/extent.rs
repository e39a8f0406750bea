//! How much of a kind a read is about.

use std::sync::Arc;

use crate::model::object::Key;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extent {
    /// Every object, in every namespace.
    Cluster,
    Namespace(Arc<str>),
    Object(Key),
}

impl Extent {
    /// The objects in the `metadata.namespace` of some object. That of a cluster-scoped one is empty.
    pub fn of_namespace(namespace: &str) -> Self {
        if namespace.is_empty() {
            Self::Cluster
        } else {
            Self::Namespace(namespace.into())
        }
    }

    /// Every extent that holds the object `key`.
    pub fn all_around(key: &Key) -> impl Iterator<Item = Self> + use<> {
        let namespace = (!key.namespace.is_empty()).then(|| Self::Namespace(key.namespace.clone()));
        [
            Some(Self::Object(key.clone())),
            namespace,
            Some(Self::Cluster),
        ]
        .into_iter()
        .flatten()
    }

    /// The namespace that it lies in, if it lies in one.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Cluster => None,
            Self::Namespace(namespace) => Some(namespace),
            Self::Object(key) => key.namespace(),
        }
    }

    /// The object's name, if it is a single object.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Object(key) => Some(&key.name),
            Self::Cluster | Self::Namespace(_) => None,
        }
    }
}
