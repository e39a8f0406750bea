//! Everything that an install consists of. The chart and the kustomize base are both made from it.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        core::v1::{HTTPGetAction, Probe},
        rbac::v1::PolicyRule,
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use serde::Serialize;

use super::{
    crds::{self, Shipped},
    webhooks::Webhooks,
};
use crate::{
    description::{Description, Rule, merged},
    diagnostic::Result,
    project::Project,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    #[serde(skip)]
    pub crds: Vec<Shipped>,
    pub rules: Rules,
    /// Roles for the users of the kinds, by the end of their name.
    pub kind_roles: BTreeMap<String, Vec<PolicyRule>>,
    pub health_port: u16,
    pub probes: Probes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhooks: Option<Webhooks>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    /// For an operator that watches every namespace.
    pub all: Vec<PolicyRule>,
    /// For one that watches some: these in each of them, and `cluster_scoped` in a ClusterRole.
    pub namespaced: Vec<PolicyRule>,
    pub cluster_scoped: Vec<PolicyRule>,
    pub leader_election: Vec<PolicyRule>,
    pub metrics_auth: Vec<PolicyRule>,
    pub metrics_reader: Vec<PolicyRule>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Probes {
    pub liveness_probe: Probe,
    pub readiness_probe: Probe,
}

impl Bundle {
    pub fn new(project: &Project, description: &Description) -> Result<Self> {
        let crds = crds::ship(project, description)?;
        Ok(Self {
            rules: Rules::new(description.all_rules()),
            kind_roles: kind_roles(&crds)
                .into_iter()
                .chain(migrator_role(&crds))
                .collect(),
            webhooks: Webhooks::new(&project.name, description, &crds),
            health_port: 8081,
            probes: Probes {
                liveness_probe: probe("/healthz", 20),
                readiness_probe: probe("/readyz", 2),
            },
            crds,
        })
    }
}

impl Rules {
    fn new(mut rules: Vec<Rule>) -> Self {
        let scoped = |cluster_wide: bool| {
            let rules = rules.iter().filter(|it| it.cluster_wide == cluster_wide);
            rules.map(policy).collect()
        };
        let (namespaced, cluster_scoped) = (scoped(false), scoped(true));
        rules.iter_mut().for_each(|rule| rule.cluster_wide = true);
        Self {
            all: merged(&rules).iter().map(policy).collect(),
            namespaced,
            cluster_scoped,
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

fn kind_roles(crds: &[Shipped]) -> BTreeMap<String, Vec<PolicyRule>> {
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
fn migrator_role(crds: &[Shipped]) -> Option<(String, Vec<PolicyRule>)> {
    crds.iter()
        .find(|it| !it.definition["spec"]["versions"][1].is_null())?;
    let on_crds = |suffix: &str, verb| PolicyRule {
        resource_names: Some(crds.iter().map(Shipped::name).collect()),
        ..allow(
            "apiextensions.k8s.io",
            &format!("customresourcedefinitions{suffix}"),
            &[verb],
        )
    };
    let objects = crds
        .iter()
        .map(|it| allow(&it.group, &it.plural, &["get", "list", "patch"]));
    let rules = objects.chain([on_crds("", "get"), on_crds("/status", "patch")]);
    Some(("storage-migrator-role".to_owned(), rules.collect()))
}

pub fn allow(group: &str, resource: &str, verbs: &[&str]) -> PolicyRule {
    policy(&Rule::new(group, resource, verbs, false))
}

fn policy(rule: &Rule) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![rule.group.clone()]),
        resources: Some(vec![rule.resource.clone()]),
        verbs: rule.verbs.iter().cloned().collect(),
        ..PolicyRule::default()
    }
}

fn probe(path: &str, period_seconds: i32) -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some(path.to_owned()),
            port: IntOrString::String("health".to_owned()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(5),
        ..Probe::default()
    }
}
