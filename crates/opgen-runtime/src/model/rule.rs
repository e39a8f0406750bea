use opgen_common::description;
use serde::Serialize;

use super::{kind::Kind, limit::Limit};

/// A permission for calls made through a plain [`kube::Client`].
///
/// `opgen gen` adds it to the role, and the operator checks at start-up that it holds it.
///
/// ```
/// # use std::sync::Arc;
/// use k8s_openapi::api::core::v1::Pod;
/// use kube::{Api, Client, ResourceExt};
/// use opgen_runtime::{Controller, Result, Rule};
///
/// async fn reconcile(pod: Arc<Pod>, client: Client) -> Result<()> {
///     let pods = Api::<Pod>::namespaced(client, &pod.namespace().unwrap_or_default());
///     let log = pods.logs(&pod.name_any(), &Default::default()).await?;
///     Ok(())
/// }
///
/// # fn compiles() {
/// let controller = Controller::typed(reconcile).rule(Rule::new("", "pods/log", &["get"]));
/// # }
/// ```
///
/// A call that no rule allows fails with the reason `Forbidden`. What is read through the client triggers no
/// reconcile, and what is written through it is no child, so it is neither repaired nor pruned. Secrets and
/// tokens that pass through it are redacted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[must_use]
pub struct Rule {
    #[serde(flatten)]
    pub(crate) described: description::Rule,
    /// Whether a parameter has declared it, and not the author.
    #[serde(skip)]
    pub(crate) is_for_handle: bool,
}

impl Rule {
    /// Allows `verbs` on `resource` in the watched namespaces, as in
    /// `Rule::new("", "pods/log", &["get"])`. The core group is `""`.
    pub fn new(group: &str, resource: &str, verbs: &[&str]) -> Self {
        Self {
            described: description::Rule::new(group, resource, verbs, false),
            is_for_handle: false,
        }
    }

    /// Allows `verbs` on a path of the API server that is no resource, as a role's `nonResourceURLs` do.
    /// It is always cluster-wide, and takes no [`limit`](Self::limit).
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use k8s_openapi::api::core::v1::Namespace;
    /// # async fn reconcile(_: Arc<Namespace>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use opgen_runtime::{Controller, Rule};
    ///
    /// let controller = Controller::typed(reconcile)
    ///     .rule(Rule::new("", "nodes/proxy", &["get"]).cluster_wide().because("For the scraper's ClusterRole"))
    ///     .rule(Rule::non_resource("/metrics", &["get"]).because("For the scraper's ClusterRole"));
    /// ```
    pub fn non_resource(url: &str, verbs: &[&str]) -> Self {
        let mut rule = Self::new("", url, verbs).cluster_wide();
        rule.described.non_resource = true;
        rule
    }

    /// Grants it through a ClusterRole even when only some namespaces are watched. Cluster-scoped
    /// resources, such as nodes, need this.
    pub fn cluster_wide(mut self) -> Self {
        self.described.cluster_wide = true;
        self
    }

    /// Grants it only for some names, or only in one namespace.
    ///
    /// ```
    /// use opgen_runtime::{Limit, Rule};
    ///
    /// let rule = Rule::new("", "configmaps", &["get", "update"])
    ///     .limit(Limit::own_namespace().named(&["inventory"]))
    ///     .because("The leader task keeps its inventory there");
    /// ```
    pub fn limit(mut self, limit: Limit) -> Self {
        self.described.limit = limit.0;
        self
    }

    /// Says why it is needed, in the project's `docs/api.md`.
    pub fn because(mut self, reason: impl std::fmt::Display) -> Self {
        self.described.reason = reason.to_string();
        self
    }

    /// Why no role can say its limit, if none can.
    pub(crate) fn limit_fault(&self) -> Option<String> {
        let rule = &self.described;
        if rule.non_resource && rule.limit != description::Limit::default() {
            return Some("a URL has neither names nor a namespace; take the limit out".to_owned());
        }
        Limit(rule.limit.clone()).fault(rule.cluster_wide, self.is_for_handle)
    }

    pub(crate) fn in_cluster_if(mut self, cluster_wide: bool) -> Self {
        self.described.cluster_wide = cluster_wide;
        self
    }

    /// `subresource` is empty or starts with a slash.
    pub(crate) fn on(kind: &Kind, subresource: &str, verbs: &[&str]) -> Self {
        let resource = format!("{}{subresource}", kind.resource.plural);
        Self::new(kind.group(), &resource, verbs).in_cluster_if(!kind.namespaced)
    }
}

/// The rules as the operator describes them to opgen.
pub(crate) fn described(rules: Vec<Rule>) -> Vec<description::Rule> {
    rules.into_iter().map(|rule| rule.described).collect()
}
