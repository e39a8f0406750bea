//! A permission that an operator declares.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// The parameter or the feature that needs it. The runtime of opgen 0.1.0 gives none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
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

    /// Its resource and its subresource, which may be empty.
    pub fn target(&self) -> (&str, &str) {
        (self.resource.split_once('/')).unwrap_or((&self.resource, ""))
    }
}

impl Limit {
    pub fn has_namespace(&self) -> bool {
        self.own_namespace || self.namespace.is_some()
    }
}

/// One rule for each resource, scope and limit, in order.
pub fn merged<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<Rule> {
    merged_by(rules, |_| ())
}

/// The same, but rules stay apart if they are there for different reasons.
pub fn merged_by_reason(rules: &[Rule]) -> Vec<Rule> {
    merged_by(rules, |it| (&it.reason, it.reads_by_name))
}

fn merged_by<'a, Key: Ord>(
    rules: impl IntoIterator<Item = &'a Rule>,
    key: impl Fn(&'a Rule) -> Key,
) -> Vec<Rule> {
    let mut by_resource: BTreeMap<_, Rule> = BTreeMap::new();
    for rule in rules {
        let scope = (rule.cluster_wide, rule.non_resource, &rule.limit);
        let entry = by_resource.entry((&rule.group, &rule.resource, scope, key(rule)));
        let entry = entry.or_insert_with(|| rule.clone());
        entry.verbs.extend(rule.verbs.iter().cloned());
        entry.optional &= rule.optional;
    }
    by_resource.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_never_widens_a_limited_rule() {
        let secrets = |verb| Rule::new("", "secrets", &[verb], false);
        let mut named = secrets("get");
        named.limit.names = Some(vec!["licence".to_owned()]);
        let mut local = secrets("list");
        local.limit.own_namespace = true;
        let rules = merged(&[named, local, secrets("create"), secrets("delete")]);
        let found = rules.iter().map(|it| {
            let verbs = Vec::from_iter(it.verbs.iter().cloned()).join(" ");
            (verbs, it.limit.names.is_some(), it.limit.own_namespace)
        });
        let expected = [
            ("create delete", false, false),
            ("list", false, true),
            ("get", true, false),
        ];
        assert_eq!(
            Vec::from_iter(found),
            expected.map(|(verbs, named, own)| (verbs.to_owned(), named, own))
        );
    }

    #[test]
    fn every_url_and_every_resource_stay_apart() {
        let urls = Rule {
            non_resource: true,
            ..Rule::new("", "*", &["get"], true)
        };
        let rules = [Rule::new("", "*", &["list"], true), urls];
        assert_eq!(merged(&rules), rules);
    }

    #[test]
    fn a_kind_is_optional_only_if_it_is_so_for_all() {
        let rule = |optional| Rule {
            optional,
            ..Rule::new("a", "things", &["get"], false)
        };
        for (pair, expected) in [
            ([true, true], true),
            ([true, false], false),
            ([false, true], false),
        ] {
            assert_eq!(merged(&pair.map(rule))[0].optional, expected, "{pair:?}");
        }
    }
}
