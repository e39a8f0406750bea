//! Runs the operator against a real API server. A stand-in kubelet completes the Job, and runs no nginx.

use opgen_testkit::{Result, TestEnv};
use serde_json::json;

use platform_operator::api::platform::v1::web_cluster::WebCluster;

const OPERATOR: &str = env!("CARGO_BIN_EXE_platform-operator");
const SAMPLE: &str = "config/samples/platform_v1_webcluster.yaml";

#[tokio::test]
async fn the_sample_gets_two_ready_pods() -> Result {
    let env = TestEnv::builder(OPERATOR).kubelet().start().await?;
    let name = env.apply(SAMPLE, json!({}))?;

    env.wait_until(&name, |web: &WebCluster| {
        let pods = web.status.iter().flat_map(|it| &it.pods);
        pods.filter(|it| it.ready).count() == 2
    })
    .await?;
    Ok(())
}
