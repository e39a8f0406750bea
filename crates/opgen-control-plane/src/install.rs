//! What an operator brings to a cluster.

use std::path::Path;

use anyhow::{Result, ensure};
use opgen_common::json::{list, text};
use serde_json::{Value, json};

use super::{Curable, Manifest};

const ROLE: &str = "config/rbac/role.yaml";

/// An operator's CRDs, permissions and webhooks. Each `clientConfig` has a `service` with a `path`.
pub struct Install {
    pub(super) crds: Vec<Value>,
    pub(super) rules: Vec<Value>,
    /// Mutating and validating webhook configurations.
    pub(super) configurations: Vec<Value>,
}

impl Install {
    /// The `rules` will hold in every namespace.
    pub fn new(crds: Vec<Value>, rules: Vec<Value>, configurations: Vec<Value>) -> Self {
        Self {
            crds,
            rules,
            configurations,
        }
    }

    /// From the files that `opgen gen` has written in the project at `root`.
    pub fn read(root: &Path, with_admission: bool) -> Result<Self> {
        ensure!(
            root.join(ROLE).is_file(),
            Curable::new(
                format!("there is no {ROLE}"),
                "run `opgen gen`, and run the tests in the project's folder"
            )
        );
        let objects = |path| -> Result<Vec<Value>> {
            let manifests = Manifest::read(root, path)?;
            Ok(manifests.iter().map(Manifest::object).cloned().collect())
        };
        let roles = objects(ROLE)?;
        let rules = roles.iter().flat_map(|role| list(&role["rules"])).cloned();
        let mut configurations = if with_admission {
            objects("config/manager/webhooks.yaml")?
        } else {
            Vec::new()
        };
        configurations
            .retain(|configuration| text(&configuration["kind"]).ends_with("WebhookConfiguration"));
        let entries = configurations.iter_mut();
        let entries =
            entries.filter_map(|configuration| configuration.get_mut("webhooks")?.as_array_mut());
        entries.flatten().for_each(widen_to_all_namespaces);
        let crds = objects("config/crd/bases")?;
        Ok(Self::new(crds, rules.collect(), configurations))
    }

    pub fn has_conversion(&self) -> bool {
        self.crds.iter().any(is_converted)
    }

    pub(super) fn has_admission(&self) -> bool {
        let mut configurations = self.configurations.iter();
        configurations.any(|configuration| !list(&configuration["webhooks"]).is_empty())
    }
}

pub(super) fn is_converted(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

/// A namespaced project's webhooks see only the namespace that it is deployed to, where no test runs.
fn widen_to_all_namespaces(entry: &mut Value) {
    let own = json!({
        "key": "kubernetes.io/metadata.name",
        "operator": "In",
        "values": [entry["clientConfig"]["service"]["namespace"]],
    });
    if let Some(Value::Array(terms)) = entry.pointer_mut("/namespaceSelector/matchExpressions") {
        terms.retain(|term| *term != own);
    }
}
