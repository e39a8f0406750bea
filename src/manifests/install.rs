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
    crds::{self, GeneratedCrd},
    rbac::{Rules, kind_roles, migrator_role},
    webhooks::Webhooks,
};
use crate::{
    diagnostic::Result,
    model::{config::Config, description::Description},
};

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
    pub webhooks: Option<Webhooks>,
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
        Ok(Self {
            rules: Rules::new(description),
            kind_roles: kind_roles(&crds)
                .into_iter()
                .chain(migrator_role(&crds))
                .collect(),
            webhooks: Webhooks::new(&config.name, description, &crds),
            health_port: 8081,
            probes: Probes {
                liveness_probe: probe("/healthz", 20),
                readiness_probe: probe("/readyz", 2),
            },
            crds,
        })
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
