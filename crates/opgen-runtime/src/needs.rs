//! What a controller declares: the source of its watches, its role and its start-up check.

use std::any::TypeId;

use serde::Serialize;

use crate::kind::Kind;

/// A permission for calls made through a plain [`kube::Client`].
///
/// `opgen gen` adds it to the role, and the operator checks at start-up that it holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Rule {
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) verbs: Vec<String>,
    pub(crate) cluster_wide: bool,
}

impl Rule {
    /// Allows `verbs` on `resource` in the watched namespaces, as in
    /// `Rule::new("", "pods/log", &["get"])`. The core group is `""`.
    pub fn new(group: &str, resource: &str, verbs: &[&str]) -> Self {
        Self {
            group: group.to_owned(),
            resource: resource.to_owned(),
            verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
            cluster_wide: false,
        }
    }

    /// Grants it through a ClusterRole even when only some namespaces are watched. Cluster-scoped
    /// resources, such as nodes, need this.
    pub fn cluster_wide(mut self) -> Self {
        self.cluster_wide = true;
        self
    }

    /// `subresource` is empty or starts with a slash.
    pub(crate) fn on(kind: &Kind, subresource: &str, verbs: &[&str]) -> Self {
        let resource = format!("{}{subresource}", kind.resource.plural);
        Self {
            cluster_wide: !kind.namespaced,
            ..Self::new(kind.group(), &resource, verbs)
        }
    }
}

#[derive(Default)]
pub struct Needs {
    pub(crate) owns: Vec<Kind>,
    pub(crate) reads: Vec<Kind>,
    pub(crate) watches: Vec<Kind>,
    pub(crate) states: Vec<(TypeId, &'static str)>,
    pub(crate) extra_rules: Vec<Rule>,
}

impl Needs {
    pub(crate) fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.owns.iter().chain(&self.reads).chain(&self.watches)
    }

    pub(crate) fn rules(&self) -> Vec<Rule> {
        // Server-side apply needs `create` as well as `patch`.
        let owning = ["create", "delete", "get", "list", "patch", "watch"];
        let grants: [(&[Kind], &[&str]); 3] = [
            (&self.owns, &owning),
            (&self.reads, &["get"]),
            (&self.watches, &["list", "watch"]),
        ];
        grants
            .into_iter()
            .flat_map(|(kinds, verbs)| kinds.iter().map(move |kind| Rule::on(kind, "", verbs)))
            .chain(self.extra_rules.iter().cloned())
            .collect()
    }
}

/// A reconciler and its cleanup function may both declare a kind.
pub(crate) fn declare(kinds: &mut Vec<Kind>, kind: Kind) {
    if !kinds.contains(&kind) {
        kinds.push(kind);
    }
}
