//! Where a handle may look for an object.

use crate::{
    cluster::{cache::Cache, extent::Extent, selection::Keeps},
    model::{
        error::{Error, Result},
        kind::Kind,
        object::Key,
    },
};

pub(crate) fn locate(kind: &Kind, namespace: &str, name: &str) -> Result<Key> {
    let what = kind.name();
    if name.is_empty() {
        return Err(Error::terminal(format!("a {what} needs a name")));
    }
    match (kind.namespaced, namespace) {
        (false, _) => Ok(Key::new("", name)),
        (true, "") => Err(Error::out_of_scope(format!(
            "{what} {name} needs a namespace, and there is no namespaced object to take it from; \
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
         take Manages<{}> for that",
        owner.namespace,
        kind.name(),
        kind.name()
    )))
}

/// Fails unless `cache` watches the namespace of `extent`, and can show it.
pub(crate) fn require_watched(cache: &Cache, extent: &Extent) -> Result<()> {
    let Some(namespace) = extent
        .namespace()
        .filter(|namespace| !cache.covers(namespace))
    else {
        return cache.require_readable(extent.namespace());
    };
    let key = Key::new(namespace, extent.name().unwrap_or_default());
    let cure = match cache.selection.keeps {
        Keeps::Nothing => "--read-namespace (the chart's readNamespaces)",
        _ => "WATCH_NAMESPACE (the chart's watchNamespaces)",
    };
    Err(Error::out_of_scope(format!(
        "{} {key} is in a namespace that this operator does not watch; \
         add it to {cure}",
        cache.kind.name()
    )))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Node, Secret};

    use super::*;

    #[test]
    fn a_child_lies_where_its_owner_may_own_it_and_the_operator_watches() {
        let secret = Kind::of::<Secret>();
        let node = Kind::of::<Node>();
        for (owner, kind, namespace, name, expected) in [
            ("home", &secret, "home", "a", "at home/a"),
            ("", &secret, "home", "a", "at home/a"),
            ("", &node, "home", "a", "at a"),
            ("home", &secret, "home", "", "a Secret needs a name"),
            ("", &secret, "", "a", "Secret a needs a namespace"),
            ("home", &secret, "away", "a", "cannot own Secret away/a"),
            ("home", &node, "home", "a", "cannot own Node a"),
            ("", &secret, "away", "a", "does not watch"),
        ] {
            let cache = Cache::of_one(kind.clone(), &Key::new("home", "a"));
            let found = locate(kind, namespace, name).and_then(|key| {
                require_ownable(kind, &key, &Key::new(owner, "web"))?;
                require_watched(&cache, &Extent::Object(key.clone())).map(|()| format!("at {key}"))
            });
            let found = found.unwrap_or_else(|error| error.message);
            assert!(found.contains(expected), "{found}");
        }
    }
}
