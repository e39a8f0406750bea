use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use opgen_runtime::{Controller, Follows, Outcome, Result, State, Watches};

use crate::annotations::is_paused;
use crate::api::platform::v1::database::Database;
use crate::api::platform::v1::postgres_server::{PostgresServer, PostgresServerStatus};
use crate::postgres::{FIRST_RETRY, POLL, Pools};

pub fn controller() -> Controller<PostgresServer> {
    Controller::typed(reconcile)
        .cleanup(cleanup)
        .paused_when(is_paused)
        .backoff(FIRST_RETRY, POLL)
}

async fn reconcile(
    server: Arc<PostgresServer>,
    secrets: Follows<Secret>,
    pools: State<Pools>,
) -> Result<Outcome<PostgresServerStatus>> {
    let admin = pools.connect(&server, &secrets).await?;
    let version = admin.query_one("SHOW server_version", &[]).await?;
    let status = PostgresServerStatus {
        version: Some(version.try_get(0)?),
        ..Default::default()
    };
    Ok(Outcome::done(status).requeue_after(POLL))
}

/// Databases need their server to clean up after themselves, so it goes last.
async fn cleanup(
    server: Arc<PostgresServer>,
    databases: Watches<Database>,
    pools: State<Pools>,
) -> Result<Outcome> {
    let mut databases = databases.list()?;
    databases.retain(|it| it.spec.server_ref == server.name_any());
    if !databases.is_empty() {
        let what = format!("the deletion of its Databases ({} left)", databases.len());
        return Ok(Outcome::waiting((), what));
    }
    pools.close(&server).await;
    Ok(Outcome::done(()))
}
