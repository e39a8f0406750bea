//! Everything that an install consists of. The chart and the kustomize base are both made from it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::{
    api::{
        core::v1::{HTTPGetAction, Probe},
        rbac::v1::PolicyRule,
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use serde::Serialize;

use super::{
    crds::{self, GeneratedCrd},
    flags::{self, ChartFlag},
    rbac::{Rules, kind_roles, migrator_role},
    webhooks::Webhooks,
};
use crate::{
    diagnostic::Result,
    model::{
        config::Config,
        description::{Description, Port},
        rule::RulePurpose,
    },
};

/// A Service routes to a pod only a moment after that is ready, and no rollout may end before then.
const SECONDS_UNTIL_ROUTED: i32 = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Install {
    #[serde(skip)]
    pub crds: Vec<GeneratedCrd>,
    pub rules: Rules,
    /// Roles for the users of the kinds, by the end of their name.
    pub kind_roles: BTreeMap<String, Vec<PolicyRule>>,
    pub health_port: u16,
    pub probes: Probes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_ready_seconds: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhooks: Option<Webhooks>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<ChartFlag>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<Port>,
    /// The resources whose objects get a finalizer.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub finalized: BTreeSet<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Probes {
    pub liveness_probe: Probe,
    pub readiness_probe: Probe,
}

impl Install {
    pub fn new(config: &Config, description: &Description) -> Result<Self> {
        let crds = crds::generated_crds(config, description)?;
        let webhooks = Webhooks::new(&config.name, description, &crds);
        // A pod is ready as soon as it can serve its webhooks, because its caches may need them.
        let readiness_path = if webhooks.is_some() {
            "/readyz?only=webhooks"
        } else {
            "/readyz"
        };
        Ok(Self {
            rules: Rules::new(description),
            kind_roles: kind_roles(&crds)
                .into_iter()
                .chain(migrator_role(&crds))
                .collect(),
            health_port: 8081,
            probes: Probes {
                liveness_probe: probe("/healthz", 20),
                readiness_probe: probe(readiness_path, 2),
            },
            min_ready_seconds: webhooks.is_some().then_some(SECONDS_UNTIL_ROUTED),
            webhooks,
            flags: flags::for_chart(&description.flags)?,
            ports: description.ports.clone(),
            finalized: finalized(description),
            crds,
        })
    }
}

/// The resources whose objects get a finalizer, each with its group.
fn finalized(description: &Description) -> BTreeSet<String> {
    let controllers = description.controllers.iter();
    controllers
        .flat_map(|controller| &controller.rules)
        .filter(|rule| rule.purpose == Some(RulePurpose::Finalizer) && !rule.is_former)
        .map(|rule| format!("{}.{}", rule.resource, rule.group))
        .map(|name| name.trim_end_matches('.').to_owned())
        .collect()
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
