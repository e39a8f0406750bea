//! Runs the operator against a real API server.

use std::net::TcpListener;

use opgen_testkit::{Result, TestEnv};
use serde_json::json;

use platform_operator::api::platform::v1::postgres_server::PostgresServer;

const OPERATOR: &str = env!("CARGO_BIN_EXE_platform-operator");
const SAMPLE: &str = "config/samples/platform_v1_postgresserver.yaml";

#[tokio::test]
async fn a_server_that_does_not_answer_is_unreachable() -> Result {
    let env = TestEnv::start(OPERATOR).await?;
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let spec = json!({"host": "127.0.0.1", "port": silent.local_addr()?.port()});
    let metadata = json!({"name": env.namespace});
    let name = env.apply(SAMPLE, json!({"metadata": metadata, "spec": spec}))?;

    env.wait_until(&name, |server: &PostgresServer| {
        let mut conditions = server.status.iter().flat_map(|it| &it.conditions);
        conditions.any(|it| it.type_ == "Ready" && it.reason == "ServerUnreachable")
    })
    .await?;
    Ok(())
}
