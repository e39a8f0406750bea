//! Whether an install's account holds the rules that its operator declares.

use std::collections::BTreeSet;

use serde_json::json;

use super::Problem;
use crate::{
    cluster::ApiClient,
    diagnostic::Result,
    model::{description::Description, rule::Rule},
    system::ui,
};

/// The namespaces that an install watches.
pub enum Namespaces {
    All,
    Only(BTreeSet<String>),
}

/// Where an install runs, as whom, and what it looks at.
pub struct Scope<'a> {
    pub home: &'a str,
    pub account: &'a str,
    pub watched: &'a Namespaces,
    pub read: &'a BTreeSet<String>,
}

pub fn missing(api: &ApiClient, description: &Description, scope: &Scope) -> Result<Vec<Problem>> {
    let rules = description.all_rules();
    let reading = description.reading_rules();
    let absent = absent_kinds(api, &rules)?;
    for (group, plural) in &absent {
        ui::note(format!(
            "{plural}.{group} is not installed; the operator does without it"
        ));
    }
    let mut needed = Vec::new();
    for rule in &rules {
        needed.extend(
            scope
                .namespaces_of(rule)
                .into_iter()
                .map(|namespace| (rule, namespace)),
        );
    }
    if let Namespaces::Only(watched) = scope.watched {
        for namespace in scope.read.difference(watched) {
            needed.extend(reading.iter().map(|rule| (rule, Some(namespace.as_str()))));
        }
    }
    needed.retain(|(rule, _)| !absent.contains(&(&rule.group, rule.target().0)));

    let mut problems = Vec::new();
    for (rule, namespace) in needed {
        let names = match &rule.limit.names {
            Some(names) => names.iter().map(|name| Some(name.as_str())).collect(),
            None => vec![None],
        };
        for name in names {
            problems.extend(scope.denial(api, rule, namespace, name)?);
        }
    }
    Ok(problems)
}

/// The group and plural of each optional kind that the cluster does not serve.
fn absent_kinds<'a>(api: &ApiClient, rules: &'a [Rule]) -> Result<BTreeSet<(&'a str, &'a str)>> {
    let kind_of = |rule: &'a Rule| (rule.group.as_str(), rule.target().0);
    let mut kinds = BTreeSet::from_iter(rules.iter().map(kind_of));
    kinds.retain(|kind| {
        rules
            .iter()
            .all(|rule| rule.optional || kind_of(rule) != *kind)
    });
    if !kinds.is_empty() {
        let served = api.resources()?;
        kinds.retain(|kind| {
            !served
                .iter()
                .any(|resource| (&*resource.group, &*resource.plural) == *kind)
        });
    }
    Ok(kinds)
}

impl Scope<'_> {
    /// The namespaces in which the rule must hold. `None` stands for the whole cluster.
    fn namespaces_of<'a>(&'a self, rule: &'a Rule) -> Vec<Option<&'a str>> {
        match (&rule.limit.namespace, self.watched) {
            (Some(namespace), _) => vec![Some(namespace)],
            _ if rule.limit.own_namespace => vec![Some(self.home)],
            (None, Namespaces::Only(watched)) if !rule.cluster_wide => {
                watched.iter().map(|name| Some(name.as_str())).collect()
            }
            _ => vec![None],
        }
    }

    /// Asks the server about each verb of the rule. With no `name`, it asks about every object of the kind.
    fn denial(
        &self,
        api: &ApiClient,
        rule: &Rule,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Option<Problem>> {
        let Self { home, account, .. } = self;
        let (resource, subresource) = rule.target();
        let user = format!("system:serviceaccount:{home}:{account}");
        let groups = [
            "system:authenticated",
            "system:serviceaccounts",
            &format!("system:serviceaccounts:{home}"),
        ];
        let mut denied = Vec::new();
        for verb in &rule.verbs {
            let mut review = json!({"spec": {"user": user, "groups": groups}});
            if rule.non_resource {
                review["spec"]["nonResourceAttributes"] =
                    json!({"path": rule.resource, "verb": verb});
            } else {
                review["spec"]["resourceAttributes"] = json!({
                    "group": rule.group,
                    "resource": resource,
                    "subresource": subresource,
                    "namespace": namespace.unwrap_or_default(),
                    "name": name.unwrap_or_default(),
                    "verb": verb,
                });
            }
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            let answer = api.send("POST", path, &review)?;
            denied.extend((answer["status"]["allowed"] != true).then_some(verb.as_str()));
        }
        let (place, cure) = match namespace {
            None if rule.cluster_wide => (
                "cluster-wide".to_owned(),
                "run `opgen gen` and deploy again",
            ),
            None => (
                "cluster-wide".to_owned(),
                "run `opgen gen` and deploy again, or narrow what it watches with singleNamespace or WATCH_NAMESPACE",
            ),
            Some(namespace) => (
                format!("in namespace {namespace}"),
                "run `opgen gen` and deploy again",
            ),
        };
        let target = match name {
            Some(name) => format!("{} {name}", rule.resource),
            None => rule.resource.clone(),
        };
        let cause = format!(
            "{home}/{account} may not {} {target} {place}",
            denied.join(", ")
        );
        Ok((!denied.is_empty()).then(|| Problem::new("permissions", cause, cure)))
    }
}
