//! Where a handle may look for an object.

use crate::{
    cluster::cache::Cache,
    error::{Error, Result},
    kind::Kind,
    object::Key,
};

pub(crate) fn locate(kind: &Kind, namespace: &str, name: &str) -> Result<Key> {
    let what = kind.name();
    if name.is_empty() {
        return Err(Error::terminal(format!("a {what} needs a name")));
    }
    match (kind.namespaced, namespace) {
        (false, _) => Ok(Key::new("", name)),
        (true, "") => Err(Error::out_of_scope(format!(
            "{what} {name} needs a namespace, as the object being reconciled has none; \
             set metadata.namespace or use in_namespace"
        ))),
        (true, _) => Ok(Key::new(namespace, name)),
    }
}

/// Kubernetes lets a namespaced owner own only what is in its namespace.
pub(super) fn require_ownable(kind: &Kind, key: &Key, owner: &Key) -> Result<()> {
    if owner.namespace.is_empty() || key.namespace == owner.namespace {
        return Ok(());
    }
    Err(Error::out_of_scope(format!(
        "an object in namespace {} cannot own {} {key}, which is outside it; \
         manage that through kube::Client and a cleanup function",
        owner.namespace,
        kind.name()
    )))
}

pub(crate) fn require_watched(cache: &Cache, key: &Key) -> Result<()> {
    if key.namespace.is_empty() || cache.covers(&key.namespace) {
        return Ok(());
    }
    Err(Error::out_of_scope(format!(
        "{} {key} is in a namespace that this operator does not watch; \
         add it to WATCH_NAMESPACE (the chart's watchNamespaces)",
        cache.kind.name()
    )))
}
