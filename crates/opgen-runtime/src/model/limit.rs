use opgen_common::description;
use serde::Serialize;

use super::object::Key;

/// Narrows a permission to some names, to one namespace, or to both.
///
/// Give it to [`Controller::limit`](crate::Controller::limit) or [`Rule::limit`](crate::Rule::limit).
///
/// ```
/// use opgen_runtime::Limit;
///
/// let anywhere_watched = Limit::names(&["registry-login"]);
/// let shared = Limit::namespace("platform");
/// let beside_the_operator = Limit::own_namespace().named(&["licence"]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[must_use]
pub struct Limit(pub(crate) description::Limit);

impl Limit {
    /// Only the objects with these names, in each watched namespace.
    pub fn names(names: &[&str]) -> Self {
        Self::default().named(names)
    }

    /// Only this namespace, whether it is watched or not. It must exist before the operator is installed.
    pub fn namespace(namespace: &str) -> Self {
        Self(description::Limit {
            namespace: Some(namespace.to_owned()),
            ..description::Limit::default()
        })
    }

    /// Only the namespace that the operator runs in, whether it is watched or not. Outside a pod, that
    /// is the kubeconfig's.
    pub fn own_namespace() -> Self {
        Self(description::Limit {
            own_namespace: true,
            ..description::Limit::default()
        })
    }

    /// And there, only the objects with these names.
    pub fn named(mut self, names: &[&str]) -> Self {
        let mut names = Vec::from_iter(names.iter().map(|name| (*name).to_owned()));
        names.sort();
        names.dedup();
        self.0.names = Some(names);
        self
    }

    /// The one namespace that it allows, for an operator that runs in `own`.
    pub(crate) fn only_namespace<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        self.0.only_namespace(own)
    }

    /// What `key` is outside of, if anything. An empty name stands for a list.
    pub(crate) fn exceeded_by(&self, key: &Key, own_namespace: &str) -> Option<String> {
        let namespace = self.only_namespace(own_namespace);
        if let Some(namespace) = namespace.filter(|only| **only != *key.namespace) {
            return Some(format!("the namespace {namespace}"));
        }
        let names = self.0.names.as_ref().filter(|_| !key.name.is_empty())?;
        let is_named = names.iter().any(|name| **name == *key.name);
        (!is_named).then(|| format!("the names {}", names.join(", ")))
    }

    /// Why no role can say this, or no handle keep to it, if that is so.
    pub(crate) fn fault(&self, is_cluster_wide: bool, is_for_handle: bool) -> Option<String> {
        let is_label = |name: &str| {
            let allowed = |character: char| {
                character.is_ascii_lowercase() || character.is_ascii_digit() || character == '-'
            };
            (1..=63).contains(&name.len())
                && name.chars().all(allowed)
                && name.trim_matches('-') == name
        };
        // A handle puts them in a path or a field selector, where these have a meaning. A role takes
        // any, such as the signer `example.com/*`.
        let is_unfit = |name: &&String| {
            name.is_empty() || is_for_handle && name.contains(['/', '%', ',', '=', '\\'])
        };
        if self.0.names.as_ref().is_some_and(Vec::is_empty) {
            Some("it has no name, which a role would read as all; give it one".to_owned())
        } else if let Some(name) = self.0.names.iter().flatten().find(is_unfit) {
            Some(format!(
                "{name:?} cannot be an object's name here; correct it"
            ))
        } else if let Some(name) = self.0.namespace.as_deref().filter(|name| !is_label(name)) {
            Some(format!("{name:?} cannot be a namespace's name; correct it"))
        } else if is_cluster_wide && self.only_namespace("").is_some() {
            Some("what is cluster-wide is in no namespace; limit it by names alone".to_owned())
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_within_a_limit_only_by_both_its_parts() {
        let both = Limit::own_namespace().named(&["b", "a", "b"]);
        for (limit, namespace, name, expected) in [
            (&Limit::default(), "away", "x", None),
            (&Limit::namespace("away"), "away", "x", None),
            (
                &Limit::namespace("away"),
                "",
                "",
                Some("the namespace away"),
            ),
            (&both, "home", "a", None),
            (&both, "home", "", None),
            (&both, "home", "x", Some("the names a, b")),
            (&both, "away", "a", Some("the namespace home")),
        ] {
            let found = limit.exceeded_by(&Key::new(namespace, name), "home");
            assert_eq!(found.as_deref(), expected, "{namespace}/{name}");
        }
    }

    #[test]
    fn a_limit_that_a_role_would_misread_is_a_fault() {
        for (limit, is_cluster_wide, expected) in [
            (Limit::names(&["system:a.b"]), true, None),
            (Limit::namespace("a-1"), false, None),
            (Limit::names(&[]), false, Some("has no name")),
            (Limit::names(&["a", ""]), false, Some("object's name")),
            (Limit::names(&["a,b"]), false, Some("object's name")),
            (Limit::namespace(""), false, Some("namespace's name")),
            (Limit::namespace("{{ a }}"), false, Some("namespace's name")),
            (Limit::own_namespace(), true, Some("in no namespace")),
        ] {
            match (limit.fault(is_cluster_wide, true), expected) {
                (Some(fault), Some(text)) => assert!(fault.contains(text), "{fault}"),
                (fault, _) => assert_eq!(fault.as_deref(), expected, "{limit:?}"),
            }
        }
    }
}
