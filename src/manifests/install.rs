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
        former_rules::FINALIZER,
    },
    project::Project,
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
            min_ready_seconds: None,
            flags: flags::for_chart(&description.flags)?,
            ports: description.ports.clone(),
            finalized: finalized(description),
            crds,
        })
    }

    /// As the runtime of `project` allows.
    pub fn of(project: &Project, description: &Description) -> Result<Self> {
        let mut install = Self::new(&project.config, description)?;
        if project.has_new_runtime() {
            install.route_webhooks_by_readiness();
        }
        // The policies and the exemption rely on the labels and the names that the newer runtime's install has.
        if let Some(webhooks) = &mut install.webhooks
            && (project.predates("0.3.0")? || !project.has_new_runtime())
        {
            webhooks.revert_to_0_2_0(&project.config.name);
        }
        Ok(install)
    }

    /// A pod is then ready as soon as it can serve its webhooks, which its caches may need.
    fn route_webhooks_by_readiness(&mut self) {
        if let Some(webhooks) = &mut self.webhooks {
            webhooks.reach_unready_pods = false;
            self.probes.readiness_probe = probe("/readyz?only=webhooks", 2);
            self.min_ready_seconds = Some(SECONDS_UNTIL_ROUTED);
        }
    }
}

fn finalized(description: &Description) -> BTreeSet<String> {
    let rules = description.controllers.iter().flat_map(|controller| {
        let is_own = |resource: &str| {
            let mut crds = description.crds.iter();
            crds.any(|it| {
                (it.group(), it.kind(), it.plural())
                    == (&controller.group, &controller.kind, resource)
            })
        };
        // The runtime of opgen 0.1.0 gives no reasons.
        controller.rules.iter().filter(move |it| {
            it.reason == FINALIZER
                || it.reason.is_empty() && it.verbs.contains("patch") && is_own(&it.resource)
        })
    });
    let names = rules.map(|it| format!("{}.{}", it.resource, it.group));
    names
        .map(|it| it.trim_end_matches('.').to_owned())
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
