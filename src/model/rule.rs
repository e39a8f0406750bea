//! Merges the permissions that an operator declares.

use std::collections::BTreeMap;

pub use opgen_common::description::{Limit, Rule, RulePurpose};

/// One rule for each resource, scope and limit, in order.
pub fn merged<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<Rule> {
    merged_by(rules, |_| ())
}

/// The same, but rules stay apart if they are there for different reasons.
pub fn merged_by_reason(rules: &[Rule]) -> Vec<Rule> {
    merged_by(rules, |rule| {
        (&rule.reason, rule.reads_by_name, rule.purpose)
    })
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
        let found = rules.iter().map(|rule| {
            let verbs = Vec::from_iter(rule.verbs.iter().cloned()).join(" ");
            (verbs, rule.limit.names.is_some(), rule.limit.own_namespace)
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
