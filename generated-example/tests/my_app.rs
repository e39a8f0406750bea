//! Runs the operator against a real API server. There is no kubelet, so pods never start.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
use opgen_runtime::child_name;
use opgen_testkit::{Result, TestEnv};
use serde_json::json;

use myapp_operator::api::apps::v1::my_app::MyApp;

const OPERATOR: &str = env!("CARGO_BIN_EXE_myapp-operator");
const SAMPLE: &str = "config/samples/apps_v1_myapp.yaml";

/// Names the sample after the test's namespace, so that tests can run side by side.
fn apply_sample(env: &TestEnv, spec: serde_json::Value) -> Result<String> {
    let metadata = json!({"name": env.namespace});
    env.apply(SAMPLE, json!({"metadata": metadata, "spec": spec}))
}

fn ready(object: &MyApp) -> Option<(&str, &str)> {
    let conditions = &object.status.as_ref()?.conditions;
    let ready = conditions.iter().find(|it| it.type_ == "Ready")?;
    Some((&ready.status, &ready.message))
}

#[tokio::test]
async fn says_what_it_waits_for() -> Result {
    let env = TestEnv::start(OPERATOR).await?;
    let name = apply_sample(&env, json!({"replicas": 2}))?;

    let expected = format!("waiting for Deployment {name}-deployment: 0 of 2 pods are available");
    env.wait_until(&name, |it| ready(it) == Some(("False", &expected)))
        .await?;
    Ok(())
}

#[tokio::test]
async fn children_follow_the_spec_and_go_with_their_owner() -> Result {
    let env = TestEnv::start(OPERATOR).await?;
    let name = apply_sample(&env, json!({"replicas": 2}))?;
    let deployment = child_name(&name, "deployment");
    let service = child_name(&name, "service");
    env.get::<Service>(&service).await?;

    apply_sample(&env, json!({"replicas": 3}))?;
    let replicas = |it: &Deployment| it.spec.as_ref()?.replicas;
    env.wait_until(&deployment, |it| replicas(it) == Some(3))
        .await?;

    let kind = "myapps.apps.example.com";
    env.kubectl(&["delete", kind, &name])?;
    env.wait_until_gone::<Deployment>(&deployment).await?;
    env.wait_until_gone::<Service>(&service).await
}
