use serde::Serialize;

use crate::kind::Kind;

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
/// let controller = Controller::new(reconcile).rule(Rule::new("", "pods/log", &["get"]));
/// # }
/// ```
///
/// # Caveats
///
/// Nothing checks the rules against the calls. What is read through the client triggers no reconcile
/// and is not redacted, and what is written through it is neither repaired nor pruned.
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
