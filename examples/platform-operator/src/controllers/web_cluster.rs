mod children;
mod labels;
mod pod_template;
mod status;

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::{apps::v1::StatefulSet, batch::v1::Job, policy::v1::PodDisruptionBudget};
use opgen_runtime::{
    ApplyOptions, Controller, Edits, Follows, Outcome, Owns, Result, Watches, roll_on_change,
};

use crate::annotations::is_paused;
use crate::api::monitoring_coreos_com::v1::service_monitor::ServiceMonitor;
use crate::api::platform::v1::web_cluster::{WebCluster, WebClusterStatus};

pub fn controller() -> Controller<WebCluster> {
    Controller::typed(reconcile)
        .paused_when(is_paused)
        .watch_labels::<Pod>(labels::of_all_servers())
        .changes_matter(status::is_affected)
        .dry_run_safe()
}

async fn reconcile(
    web: Arc<WebCluster>,
    maps: Owns<ConfigMap>,
    services: Owns<Service>,
    budgets: Owns<PodDisruptionBudget>,
    monitors: Option<Owns<ServiceMonitor>>,
    jobs: Owns<Job>,
    sets: Owns<StatefulSet>,
    claims: Edits<PersistentVolumeClaim>,
    secrets: Follows<Secret>,
    pods: Watches<Pod>,
) -> Result<Outcome<WebClusterStatus>> {
    let status = status::of(&pods.list_labelled(labels::of_servers(&web))?);
    let tls = match &web.spec.tls_secret_name {
        Some(name) => match secrets.get(name).await? {
            None => return Ok(Outcome::waiting(status, format!("the Secret {name}"))),
            found => found,
        },
        None => None,
    };

    services.apply(children::service(&web)).await?;
    budgets.apply(children::disruption_budget(&web)).await?;
    if let Some(monitors) = monitors {
        monitors.apply(children::service_monitor(&web)).await?;
    }

    maps.apply(children::config_map_to_check(&web)).await?;
    let (version, check) = (&web.spec.version, children::version_check(&web)?);
    if !jobs.run_once("VersionChecked", version, check).await? {
        return Ok(Outcome::waiting(status, format!("the check of {version}")));
    }

    let config = maps.apply(children::config_map(&web)).await?;
    let mut template = pod_template::for_servers(&web)?;
    match &tls {
        Some(tls) => roll_on_change(&mut template, &[&config, tls])?,
        None => roll_on_change(&mut template, &[&config])?,
    }
    let mut options = ApplyOptions::new();
    if web.spec.autoscaled {
        options = options.hand_over("spec.replicas");
    }
    let set = children::stateful_set(&web, template);
    sets.apply_growing(set, &claims, options).await?;
    Ok(Outcome::done(status))
}

#[cfg(test)]
mod tests;
