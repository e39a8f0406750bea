//! The objects that a WebCluster owns.

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec};
use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{
    ConfigMap, PersistentVolumeClaim, PersistentVolumeClaimSpec, PodTemplateSpec, Service,
    ServicePort, ServiceSpec, VolumeResourceRequirements,
};
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use kube::api::ObjectMeta;
use opgen_runtime::Result;

use super::{labels, pod_template};
use crate::api::monitoring_coreos_com::v1::service_monitor::{
    Endpoint, Selector, ServiceMonitor, ServiceMonitorSpec,
};
use crate::api::platform::v1::web_cluster::{Storage, WebCluster};

/// The user's directives get a file of their own, so nothing is spliced into ours.
pub fn config_map(web: &WebCluster) -> ConfigMap {
    let tls = match web.spec.tls_secret_name {
        Some(_) => include_str!("tls.conf"),
        None => "",
    };
    let files = [
        ("nginx.conf", include_str!("nginx.conf")),
        ("tls.conf", tls),
        ("site.conf", &web.spec.config),
    ];
    let files = files.map(|(name, text)| (name.to_owned(), text.to_owned()));
    ConfigMap {
        metadata: metadata(web),
        data: Some(files.into()),
        ..Default::default()
    }
}

/// A copy for the Job, so that the servers never mount what it refuses.
pub fn config_map_to_check(web: &WebCluster) -> ConfigMap {
    ConfigMap {
        metadata: metadata_of_check(web),
        ..config_map(web)
    }
}

pub fn service(web: &WebCluster) -> Service {
    let ports = pod_template::ports(web).map(|(name, port)| ServicePort {
        name: Some(name.to_owned()),
        port,
        ..Default::default()
    });
    Service {
        metadata: metadata(web),
        spec: Some(ServiceSpec {
            cluster_ip: Some("None".to_owned()),
            selector: Some(labels::of_servers(web)),
            ports: Some(ports.collect()),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub fn disruption_budget(web: &WebCluster) -> PodDisruptionBudget {
    PodDisruptionBudget {
        metadata: metadata(web),
        spec: Some(PodDisruptionBudgetSpec {
            max_unavailable: Some(IntOrString::Int(1)),
            selector: Some(selector(web)),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub fn service_monitor(web: &WebCluster) -> ServiceMonitor {
    let spec = ServiceMonitorSpec {
        selector: Selector {
            match_labels: labels::of_servers(web),
        },
        endpoints: vec![Endpoint {
            port: "metrics".to_owned(),
        }],
    };
    ServiceMonitor::new(&labels::name(web), spec)
}

pub fn version_check(web: &WebCluster) -> Result<Job> {
    Ok(Job {
        metadata: metadata_of_check(web),
        spec: Some(JobSpec {
            template: pod_template::for_check(web)?,
            backoff_limit: Some(0),
            ttl_seconds_after_finished: Some(3600),
            ..Default::default()
        }),
        ..Default::default()
    })
}

pub fn stateful_set(web: &WebCluster, template: PodTemplateSpec) -> StatefulSet {
    StatefulSet {
        metadata: metadata(web),
        spec: Some(StatefulSetSpec {
            replicas: Some(web.spec.replicas),
            service_name: Some(labels::name(web)),
            selector: selector(web),
            // With OrderedReady, a pod that a bad configuration has broken is never replaced.
            pod_management_policy: Some("Parallel".to_owned()),
            template,
            volume_claim_templates: Some(vec![claim(&web.spec.storage)]),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn claim(storage: &Storage) -> PersistentVolumeClaim {
    PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some(pod_template::DATA_VOLUME.to_owned()),
            ..Default::default()
        },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".to_owned()]),
            storage_class_name: storage.storage_class_name.clone(),
            resources: Some(VolumeResourceRequirements {
                requests: Some([("storage".to_owned(), storage.size.clone())].into()),
                limits: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn metadata(web: &WebCluster) -> ObjectMeta {
    ObjectMeta {
        name: Some(labels::name(web)),
        labels: Some(labels::of_servers(web)),
        ..Default::default()
    }
}

fn metadata_of_check(web: &WebCluster) -> ObjectMeta {
    ObjectMeta {
        name: Some(labels::name_of_check(web)),
        labels: Some(labels::of_checks(web)),
        ..Default::default()
    }
}

fn selector(web: &WebCluster) -> LabelSelector {
    LabelSelector {
        match_labels: Some(labels::of_servers(web)),
        ..Default::default()
    }
}
