//! Runs the operator and its webhook against a real API server.

use opgen_testkit::{Result, TestEnv};
use serde_json::json;

const OPERATOR: &str = env!("CARGO_BIN_EXE_platform-operator");
const SAMPLE: &str = "config/samples/platform_v1_database.yaml";

#[tokio::test]
async fn a_server_that_does_not_exist_is_refused() -> Result {
    let env = TestEnv::builder(OPERATOR).webhooks().start().await?;
    let applied = env.apply(SAMPLE, json!({"spec": {"serverRef": "nowhere"}}));

    let refusal = applied.expect_err("the webhook let it in").to_string();
    assert!(refusal.contains("no PostgresServer nowhere"), "{refusal}");
    Ok(())
}
