//! The children that the operator keeps though it no longer asks for them, as they cannot be made again.

use opgen_common::stored::UNUSED;
use serde_json::Value;

use super::problem::{Found, Problem};
use crate::{
    cluster::{self, ApiClient},
    diagnostic::Result,
    formats::json::{list, text},
    model::{config::Config, description::Description},
};

/// Finds the unused children of every install, among the kinds that the operator may delete.
pub fn find(
    api: &ApiClient,
    config: &Config,
    description: &Description,
    found: &mut Found,
) -> Result<()> {
    let rules = description.all_rules();
    let selector = format!(
        "labelSelector=app.kubernetes.io%2Fmanaged-by%3D{}",
        config.name
    );
    for resource in api.resources()? {
        let mut its_rules = rules
            .iter()
            .filter(|rule| rule.group == resource.group && rule.resource == resource.plural);
        if its_rules.any(|rule| rule.verbs.contains("delete") && rule.verbs.contains("list")) {
            let all = format!("{}?{selector}", resource.collection_path(None));
            if list(&api.get(&format!("{all}&limit=1"))?["items"]).is_empty() {
                continue;
            }
            let children = api.list(&format!("{all},{UNUSED}"))?;
            let problems = children
                .iter()
                .filter_map(|child| problem(&resource.kind, child));
            found.add(
                problems,
                format!("no {} has the label {UNUSED}", resource.kind),
            );
        }
    }
    Ok(())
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
