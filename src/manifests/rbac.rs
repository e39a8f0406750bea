//! The roles of the operator and of its users.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde::Serialize;

use super::crds::GeneratedCrd;
use crate::model::{
    description::Description,
    rule::{Rule, merged},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    /// For an operator that watches every namespace.
    pub all: Vec<PolicyRule>,
    /// For one that watches some: these in each of them, and `cluster_scoped` in a ClusterRole.
    pub namespaced: Vec<PolicyRule>,
    pub cluster_scoped: Vec<PolicyRule>,
    /// These three are granted beside those, whatever is watched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub own_namespace: Vec<PolicyRule>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by_namespace: BTreeMap<String, Vec<PolicyRule>>,
    /// For each namespace that is read without being watched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reading: Vec<PolicyRule>,
    pub leader_election: Vec<PolicyRule>,
    pub metrics_auth: Vec<PolicyRule>,
    pub metrics_reader: Vec<PolicyRule>,
}

impl Rules {
    pub fn new(description: &Description) -> Self {
        let mut rules = Vec::new();
        let mut own_namespace = Vec::new();
        let mut by_namespace: BTreeMap<String, Vec<PolicyRule>> = BTreeMap::new();
        for rule in description.all_rules() {
            match rule.limit.namespace.clone() {
                Some(namespace) => by_namespace
                    .entry(namespace)
                    .or_default()
                    .push(policy(&rule)),
                None if rule.limit.own_namespace => own_namespace.push(policy(&rule)),
                None => rules.push(rule),
            }
        }
        let scoped = |cluster_wide: bool| {
            let rules = rules
                .iter()
                .filter(|rule| rule.cluster_wide == cluster_wide);
            rules.map(policy).collect()
        };
        let namespaced = scoped(false);
        let cluster_scoped = scoped(true);
        rules.iter_mut().for_each(|rule| rule.cluster_wide = true);
        Self {
            all: merged(&rules).iter().map(policy).collect(),
            namespaced,
            cluster_scoped,
            own_namespace,
            by_namespace,
            reading: description.reading_rules().iter().map(policy).collect(),
            leader_election: vec![allow(
                "coordination.k8s.io",
                "leases",
                &["create", "get", "update"],
            )],
            metrics_auth: vec![
                allow("authentication.k8s.io", "tokenreviews", &["create"]),
                allow("authorization.k8s.io", "subjectaccessreviews", &["create"]),
            ],
            metrics_reader: vec![PolicyRule {
                non_resource_urls: Some(vec!["/metrics".to_owned()]),
                verbs: vec!["get".to_owned()],
                ..PolicyRule::default()
            }],
        }
    }
}

pub fn kind_roles(crds: &[GeneratedCrd]) -> BTreeMap<String, Vec<PolicyRule>> {
    let mut uses: BTreeMap<String, usize> = BTreeMap::new();
    for crd in crds {
        *uses.entry(crd.kind.to_lowercase()).or_default() += 1;
    }
    let editing = [
        "create", "delete", "get", "list", "patch", "update", "watch",
    ];
    let levels: [(&str, &[&str]); 3] = [
        ("admin", &["*"]),
        ("editor", &editing),
        ("viewer", &["get", "list", "watch"]),
    ];
    let mut roles = BTreeMap::new();
    for crd in crds {
        let mut stem = crd.kind.to_lowercase();
        if uses.get(&stem) > Some(&1) {
            stem = format!("{stem}.{}", crd.group);
        }
        for (level, verbs) in levels {
            let mut rules = vec![
                allow(&crd.group, &crd.plural, verbs),
                allow(&crd.group, &format!("{}/status", crd.plural), &["get"]),
            ];
            if level != "viewer" {
                let scale = format!("{}/scale", crd.plural);
                rules.push(allow(&crd.group, &scale, &["get", "patch", "update"]));
            }
            roles.insert(format!("{stem}-{level}-role"), rules);
        }
    }
    roles
}

/// For whoever runs `migrate-storage`, which has work to do once a kind has had two versions.
pub fn migrator_role(crds: &[GeneratedCrd]) -> Option<(String, Vec<PolicyRule>)> {
    crds.iter().find(|crd| crd.view().versions().count() > 1)?;
    let on_crds = |suffix: &str, verb| PolicyRule {
        resource_names: Some(crds.iter().map(GeneratedCrd::name).collect()),
        ..allow(
            "apiextensions.k8s.io",
            &format!("customresourcedefinitions{suffix}"),
            &[verb],
        )
    };
    let objects = crds
        .iter()
        .map(|crd| allow(&crd.group, &crd.plural, &["get", "list", "patch"]));
    let rules = objects.chain([on_crds("", "get"), on_crds("/status", "patch")]);
    Some(("storage-migrator-role".to_owned(), rules.collect()))
}

pub fn allow(group: &str, resource: &str, verbs: &[&str]) -> PolicyRule {
    policy(&Rule::new(group, resource, verbs, false))
}

fn policy(rule: &Rule) -> PolicyRule {
    let verbs = rule.verbs.iter().cloned().collect();
    if rule.non_resource {
        return PolicyRule {
            non_resource_urls: Some(vec![rule.resource.clone()]),
            verbs,
            ..PolicyRule::default()
        };
    }
    PolicyRule {
        api_groups: Some(vec![rule.group.clone()]),
        resources: Some(vec![rule.resource.clone()]),
        resource_names: rule.limit.names.clone(),
        verbs,
        ..PolicyRule::default()
    }
}
