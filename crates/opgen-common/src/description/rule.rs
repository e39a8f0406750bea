//! A permission that an operator declares.

use std::{collections::BTreeSet, ops::Not};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub group: String,
    pub resource: String,
    pub verbs: BTreeSet<String>,
    /// Whether it needs a ClusterRole even when only some namespaces are watched.
    pub cluster_wide: bool,
    /// Whether `resource` is a URL, such as `/metrics`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub non_resource: bool,
    #[serde(flatten)]
    pub limit: Limit,
    /// The parameter or the feature that needs it, in words for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<RulePurpose>,
    /// Whether its kind may not be installed.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub optional: bool,
    /// Whether it also holds in the namespaces that are read without being watched.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reads_by_name: bool,
    /// Whether only objects that an earlier release left with a finalizer need it.
    #[serde(default, rename = "former", skip_serializing_if = "Not::not")]
    pub is_former: bool,
}

/// What a rule is for, where opgen has to know. Objects in clusters go on needing such a rule after the code
/// that asked for it has gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RulePurpose {
    /// Adding the controller's finalizer to its objects, and taking it off.
    Finalizer,
    /// Keeping the children of a `Manages`, and deleting them with their owner.
    ManagedChildren,
}

/// The names and the namespace to which a rule is narrowed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub own_namespace: bool,
}

impl Rule {
    pub fn new(group: &str, resource: &str, verbs: &[&str], cluster_wide: bool) -> Self {
        Self {
            group: group.to_owned(),
            resource: resource.to_owned(),
            verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
            cluster_wide,
            ..Self::default()
        }
    }

    pub fn because(mut self, reason: &str) -> Self {
        reason.clone_into(&mut self.reason);
        self
    }

    /// Makes this the rule with which a controller keeps its finalizer.
    pub fn for_the_finalizer(mut self) -> Self {
        self.purpose = Some(RulePurpose::Finalizer);
        self.because("The finalizer")
    }

    /// Its resource and its subresource, which may be empty.
    pub fn target(&self) -> (&str, &str) {
        self.resource
            .split_once('/')
            .unwrap_or((&self.resource, ""))
    }
}

impl Limit {
    /// The one namespace that it allows, for an operator that runs in `own`.
    pub fn only_namespace<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        self.namespace
            .as_deref()
            .or(self.own_namespace.then_some(own))
    }

    pub fn has_namespace(&self) -> bool {
        self.own_namespace || self.namespace.is_some()
    }
}
