//! Reads roles and bindings.

use serde_json::Value;

use super::target::Account;
use crate::{
    cluster::{self, ApiClient},
    diagnostic::Result,
    formats::json::{list, text},
    model::rule::{Rule, merged},
};

pub const GROUP: &str = "rbac.authorization.k8s.io";

/// The rules of a Role or ClusterRole, one for each resource.
pub fn rules_of(role: &Value) -> Vec<Rule> {
    let mut rules = Vec::new();
    for rule in list(&role["rules"]) {
        let verbs = Vec::from_iter(list(&rule["verbs"]).iter().map(text));
        for group in list(&rule["apiGroups"]) {
            let resources = list(&rule["resources"]).iter();
            rules.extend(
                resources.map(|resource| Rule::new(text(group), text(resource), &verbs, false)),
            );
        }
        rules.extend(list(&rule["nonResourceURLs"]).iter().map(|url| Rule {
            non_resource: true,
            ..Rule::new("", text(url), &verbs, false)
        }));
    }
    rules
}

/// Whether `rule` allows `verb` on that resource, names and namespaces aside.
pub fn allows(rule: &Rule, group: &str, resource: &str, verb: &str) -> bool {
    let covers = |granted: &str, asked: &str| granted == "*" || granted == asked;
    !rule.non_resource
        && covers(&rule.group, group)
        && covers(&rule.resource, resource)
        && rule.verbs.iter().any(|granted| covers(granted, verb))
}

/// The service accounts that a RoleBinding or ClusterRoleBinding names.
pub fn accounts_in(binding: &Value) -> impl Iterator<Item = Account> {
    let subjects = list(&binding["subjects"]).iter();
    let accounts = subjects.filter(|subject| subject["kind"] == "ServiceAccount");
    accounts.map(|subject| {
        let namespaces = [text(&subject["namespace"]), cluster::namespace(binding)];
        let namespace = namespaces.into_iter().find(|name| !name.is_empty());
        Account {
            namespace: namespace.unwrap_or("default").to_owned(),
            name: text(&subject["name"]).to_owned(),
        }
    })
}

/// The rules of the role that a binding refers to, as the cluster has it.
pub fn rules_bound_by(api: &ApiClient, binding: &Value) -> Result<Vec<Rule>> {
    let role = &binding["roleRef"];
    let collection = match text(&role["kind"]) {
        "Role" => format!("namespaces/{}/roles", cluster::namespace(binding)),
        _ => "clusterroles".to_owned(),
    };
    let path = format!("/apis/{GROUP}/v1/{collection}/{}", text(&role["name"]));
    Ok(rules_of(&api.get(&path)?))
}

/// All that the cluster grants to `account` by its name.
pub fn rules_held_by(api: &ApiClient, account: &Account) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for plural in ["clusterrolebindings", "rolebindings"] {
        for binding in api.list(&format!("/apis/{GROUP}/v1/{plural}"))? {
            if accounts_in(&binding).any(|subject| subject == *account) {
                rules.extend(rules_bound_by(api, &binding)?);
            }
        }
    }
    Ok(merged(&rules))
}
