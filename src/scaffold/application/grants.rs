//! The permissions that the operator must hold to create the application's roles and bindings.

use std::collections::BTreeMap;

use super::{
    child::{Child, Piece},
    manifest::RBAC,
    names::Names,
    report::{Report, Topic},
};
use crate::{
    formats::json::{list, text},
    model::rule::{Limit, Rule, merged},
};

pub const REASON: &str = "Passed on to the application's pods";

pub fn needed(children: &[Child], names: &Names, report: &mut Report) -> Vec<Rule> {
    let mut rules = Vec::new();
    for child in children.iter().filter(|child| child.group == RBAC) {
        let rule = |group: &str, resource: &str, verbs: &[&str], names: Option<Vec<String>>| Rule {
            limit: Limit {
                names,
                namespace: child.fixed_namespace.clone(),
                own_namespace: false,
            },
            ..Rule::new(group, resource, verbs, !child.kind.is_namespaced).because(REASON)
        };
        let kind = text(child.at("/roleRef/kind"));
        let role = text(child.at("/roleRef/name"));
        if !role.is_empty() && !names.has(kind, role) {
            rules.push(rule(
                RBAC,
                &format!("{}s", kind.to_lowercase()),
                &["bind"],
                limit_of(&[role]),
            ));
        }
        for (index, given) in list(&child.json["rules"]).iter().enumerate() {
            let each = |field: &str| Vec::from_iter(list(&given[field]).iter().map(text));
            let verbs = each("verbs");
            let pointer = format!("/rules/{index}/resourceNames/");
            let texts = child
                .texts
                .range(pointer.clone()..)
                .take_while(|(at, _)| at.starts_with(&pointer));
            let follows_instance = texts
                .flat_map(|(_, pieces)| pieces)
                .any(|piece| !matches!(piece, Piece::Literal(_)));
            let limit = limit_of(&each("resourceNames")).filter(|_| !follows_instance);
            for group in each("apiGroups").into_iter().filter(|_| !verbs.is_empty()) {
                rules.extend(
                    each("resources")
                        .iter()
                        .map(|resource| rule(group, resource, &verbs, limit.clone())),
                );
            }
            rules.extend(each("nonResourceURLs").iter().map(|url| Rule {
                non_resource: true,
                ..rule("", url, &verbs, None)
            }));
        }
    }
    let rules = merged(&rules);
    let mut lines: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for rule in &rules {
        let verbs = Vec::from_iter(rule.verbs.iter().map(String::as_str)).join(", ");
        let reach = match &rule.limit.namespace {
            Some(namespace) => format!(" in {namespace}"),
            None if rule.cluster_wide => " in the whole cluster".to_owned(),
            None => String::new(),
        };
        let named = rule
            .limit
            .names
            .as_ref()
            .map(|names| format!(" ({})", names.join(", ")))
            .unwrap_or_default();
        let (resource, part) = if rule.non_resource {
            (&rule.resource[..], "")
        } else {
            rule.target()
        };
        let resource = format!(
            "{}/{part}",
            format!("{resource}.{}", rule.group).trim_end_matches('.')
        );
        lines
            .entry(format!("{verbs}{reach}"))
            .or_default()
            .push(format!(
                "{}{named}",
                resource.strip_suffix('/').unwrap_or(&resource)
            ));
    }
    for (verbs, resources) in lines {
        report.add(
            Topic::Grants,
            format!("{verbs}: {}", resources.join(", ")).escape_debug(),
        );
    }
    rules
}

/// `None` for all names, which is also what it takes if the runtime cannot limit a rule to these.
fn limit_of(names: &[&str]) -> Option<Vec<String>> {
    let is_fit = |name: &&str| !name.is_empty() && !name.contains(['/', '%', ',', '=', '\\']);
    let names = std::collections::BTreeSet::from_iter(names.iter().copied());
    (!names.is_empty() && names.iter().all(is_fit))
        .then(|| names.into_iter().map(str::to_owned).collect())
}
