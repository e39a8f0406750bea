use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{
    Container, ContainerPort, PodSpec, PodTemplateSpec, Probe, Service, ServicePort, ServiceSpec,
    TCPSocketAction,
};
use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use kube::{ResourceExt, api::ObjectMeta};
use opgen_runtime::{Controller, Owns, Result, child_name, label_value};
use serde_json::json;

use crate::api::apps::v1::my_app::{MyApp, MyAppPhase, MyAppStatus};

pub fn controller() -> Controller<MyApp> {
    Controller::typed(reconcile)
        .dry_run_safe() // `render` and `plan` run it. Take this off once it calls another system.
        .status_on_error(json!({"status": MyAppPhase::Failed}))
}

/// The parameters are this controller's watches and permissions: add one, then run `opgen gen`.
/// `Ok` prunes the children that it did not apply. To stop early, return `Outcome::waiting`.
pub async fn reconcile(
    app: Arc<MyApp>,
    deployments: Owns<Deployment>,
    services: Owns<Service>,
) -> Result<MyAppStatus> {
    let deployment = deployments.apply(deployment_for(&app)).await?;
    let service = services.apply(service_for(&app)).await?;
    let phase = match (deployments.is_ready(&deployment), app.spec.replicas) {
        (false, _) => MyAppPhase::Pending,
        (true, 0) => MyAppPhase::Stopped,
        (true, _) => MyAppPhase::Running,
    };
    let available = deployment.status.and_then(|it| it.available_replicas);
    let (name, namespace) = (service.name_any(), service.namespace().unwrap_or_default());
    let port = app.spec.port;
    Ok(MyAppStatus {
        status: Some(phase),
        available_replicas: Some(available.unwrap_or(0)),
        service_url: Some(format!("{name}.{namespace}.svc.cluster.local:{port}")),
        ..Default::default() // The runtime adds the conditions and the observed generation.
    })
}

fn deployment_for(app: &MyApp) -> Deployment {
    let container = Container {
        name: "app".to_owned(),
        image: Some(app.spec.image.clone()),
        ports: Some(vec![ContainerPort {
            name: Some("app".to_owned()),
            container_port: app.spec.port,
            ..Default::default()
        }]),
        // Without it, a pod that listens on another port would count as available.
        readiness_probe: Some(Probe {
            tcp_socket: Some(TCPSocketAction {
                port: IntOrString::Int(app.spec.port),
                host: None,
            }),
            period_seconds: Some(5),
            ..Default::default()
        }),
        ..Default::default()
    };
    Deployment {
        metadata: metadata_for(app, "deployment"),
        spec: Some(DeploymentSpec {
            replicas: Some(app.spec.replicas),
            selector: LabelSelector {
                match_labels: Some(selector_for(app)),
                ..Default::default()
            },
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta {
                    labels: Some(labels_for(app)),
                    ..Default::default()
                }),
                spec: Some(PodSpec {
                    containers: vec![container],
                    ..Default::default()
                }),
            },
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn service_for(app: &MyApp) -> Service {
    Service {
        metadata: metadata_for(app, "service"),
        spec: Some(ServiceSpec {
            selector: Some(selector_for(app)),
            ports: Some(vec![ServicePort {
                port: app.spec.port,
                // By name, so that old pods keep serving while the port changes.
                target_port: Some(IntOrString::String("app".to_owned())),
                ..Default::default()
            }]),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn metadata_for(app: &MyApp, suffix: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(child_name(&app.name_any(), suffix)),
        labels: Some(labels_for(app)),
        ..Default::default()
    }
}

fn selector_for(app: &MyApp) -> BTreeMap<String, String> {
    BTreeMap::from([("app".to_owned(), label_value(&app.name_any()))])
}

fn labels_for(app: &MyApp) -> BTreeMap<String, String> {
    let name = app.spec.app_name.clone().unwrap_or_else(|| app.name_any());
    let mut labels = selector_for(app);
    labels.insert("app.kubernetes.io/name".to_owned(), label_value(&name));
    labels
}

/// `cargo test --lib` runs these, with no cluster.
#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_is_running_once_its_pods_are() -> opgen_testkit::Result {
        let mut env = opgen_testkit::UnitEnv::new(crate::operator())?;
        let sample = "config/samples/apps_v1_myapp.yaml";
        let mut app: MyApp = env.read(sample)?;
        app.spec.replicas = 3;

        let run = env.reconcile(&app).await?;
        assert_eq!(run.error(), None);
        assert_eq!(run.applied::<Service>()?.len(), 1);
        let deployment = run.applied::<Deployment>()?.remove(0);
        assert_eq!(deployment.spec.as_ref().and_then(|it| it.replicas), Some(3));
        assert!(!run.is_ready());

        env.mark_ready::<Deployment>(&deployment.name_any())?;
        let run = env.reconcile(&app).await?;
        let running = Some(MyAppPhase::Running);
        assert_eq!(run.status().and_then(|it| it.status), running, "{run}");
        assert!(run.is_ready() && run.writes().is_empty(), "{run}");
        Ok(())
    }
}
