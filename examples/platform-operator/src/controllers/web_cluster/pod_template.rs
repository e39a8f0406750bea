//! The pods of the StatefulSet and of the Job, with the user's overrides.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, Container, ContainerPort, PodSecurityContext, PodSpec, PodTemplateSpec,
    Probe, SecretVolumeSource, TCPSocketAction, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use opgen_runtime::Result;

use super::labels;
use crate::api::platform::v1::web_cluster::WebCluster;

pub const DATA_VOLUME: &str = "data";
const CONTAINER: &str = "nginx";
const NOBODY: i64 = 65534;

/// Those that nginx.conf and tls.conf listen on.
pub fn ports(web: &WebCluster) -> impl Iterator<Item = (&'static str, i32)> {
    let https = web.spec.tls_secret_name.as_ref().map(|_| ("https", 8443));
    [("http", 8080), ("metrics", 9113)].into_iter().chain(https)
}

pub fn for_servers(web: &WebCluster) -> Result<PodTemplateSpec> {
    template(web, labels::of_servers(web), labels::name(web))
}

/// A server's pod, but it has no claim, and nginx only tests its configuration.
pub fn for_check(web: &WebCluster) -> Result<PodTemplateSpec> {
    let mut template = template(web, labels::of_checks(web), labels::name_of_check(web))?;
    let pod = template.spec.get_or_insert_default();
    pod.restart_policy = Some("Never".to_owned());
    pod.volumes.get_or_insert_default().push(Volume {
        name: DATA_VOLUME.to_owned(),
        empty_dir: Some(Default::default()),
        ..Default::default()
    });
    // A user's sidecar would keep the Job from completing.
    pod.containers.retain(|it| it.name == CONTAINER);
    for nginx in &mut pod.containers {
        nginx.args = Some(vec!["-t".to_owned()]);
    }
    Ok(template)
}

fn template(
    web: &WebCluster,
    labels: BTreeMap<String, String>,
    config_map: String,
) -> Result<PodTemplateSpec> {
    let mut template = PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: Some(labels),
            ..Default::default()
        }),
        spec: Some(PodSpec {
            containers: vec![container(web)],
            volumes: Some(volumes(web, config_map)),
            security_context: Some(PodSecurityContext {
                run_as_user: Some(NOBODY),
                fs_group: Some(NOBODY),
                ..Default::default()
            }),
            ..Default::default()
        }),
    };
    if let Some(overrides) = &web.spec.pod_template {
        overrides.merge_into(&mut template)?;
    }
    Ok(template)
}

fn container(web: &WebCluster) -> Container {
    let command = ["nginx", "-e", "stderr", "-c", "/etc/web/nginx.conf"];
    let ports = ports(web).map(|(name, port)| ContainerPort {
        name: Some(name.to_owned()),
        container_port: port,
        ..Default::default()
    });
    let mut mounts = vec![mount(DATA_VOLUME, "/data"), mount("config", "/etc/web")];
    if web.spec.tls_secret_name.is_some() {
        mounts.push(mount("tls", "/etc/tls"));
    }
    Container {
        name: CONTAINER.to_owned(),
        image: Some(format!("nginx:{}", web.spec.version)),
        command: Some(command.map(str::to_owned).into()),
        ports: Some(ports.collect()),
        volume_mounts: Some(mounts),
        readiness_probe: Some(Probe {
            tcp_socket: Some(TCPSocketAction {
                port: IntOrString::String("http".to_owned()),
                host: None,
            }),
            period_seconds: Some(2),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn volumes(web: &WebCluster, config_map: String) -> Vec<Volume> {
    let config = Volume {
        name: "config".to_owned(),
        config_map: Some(ConfigMapVolumeSource {
            name: config_map,
            ..Default::default()
        }),
        ..Default::default()
    };
    let tls = web.spec.tls_secret_name.as_ref().map(|name| Volume {
        name: "tls".to_owned(),
        secret: Some(SecretVolumeSource {
            secret_name: Some(name.clone()),
            ..Default::default()
        }),
        ..Default::default()
    });
    [config].into_iter().chain(tls).collect()
}

fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount {
        name: volume.to_owned(),
        mount_path: path.to_owned(),
        ..Default::default()
    }
}
