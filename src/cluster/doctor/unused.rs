//! The children that the operator keeps though it no longer asks for them, as they cannot be made again.

use opgen_common::stored::UNUSED;
use serde_json::Value;

use super::Problem;
use crate::{
    cluster::{self, ApiClient},
    diagnostic::Result,
    formats::json::text,
    model::{config::Config, description::Description},
};

/// Finds the unused children of every install, among the kinds that the operator may delete.
pub fn problems(
    api: &ApiClient,
    config: &Config,
    description: &Description,
) -> Result<Vec<Problem>> {
    let rules = description.all_rules();
    let selector = format!("{UNUSED},app.kubernetes.io%2Fmanaged-by%3D{}", config.name);
    let mut problems = Vec::new();
    for resource in api.resources()? {
        let mut its_rules = rules
            .iter()
            .filter(|rule| rule.group == resource.group && rule.resource == resource.plural);
        if its_rules.any(|rule| rule.verbs.contains("delete") && rule.verbs.contains("list")) {
            let children = api.list(&format!(
                "{}?labelSelector={selector}",
                resource.collection_path(None)
            ))?;
            problems.extend(
                children
                    .iter()
                    .filter_map(|child| problem(&resource.kind, child)),
            );
        }
    }
    Ok(problems)
}

pub fn problem(kind: &str, child: &Value) -> Option<Problem> {
    let name = cluster::name(child);
    let place = match cluster::namespace(child) {
        "" => String::new(),
        namespace => format!(" -n {namespace}"),
    };
    let cause = format!(
        "{kind} {name} is kept, as it cannot be made again, but the reconciler no longer asks for it"
    );
    let cure = format!(
        "have its owner ask for it again or, if it is not needed, run `kubectl delete {} {name}{place}`",
        kind.to_lowercase()
    );
    let is_unused =
        !text(&child["metadata"]["labels"][UNUSED]).is_empty() && !cluster::is_deleting(child);
    is_unused.then(|| Problem::new("unused", cause, cure))
}
