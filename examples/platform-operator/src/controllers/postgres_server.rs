use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use opgen_runtime::{Controller, Follows, Outcome, Result, State, Watches};

use crate::annotations::is_paused;
use crate::api::platform::v1::database::Database;
use crate::api::platform::v1::postgres_server::{PostgresServer, PostgresServerStatus};
use crate::postgres::{FIRST_RETRY, Login, POLL, Pools, Postgres};

/// It is not `dry_run_safe`, as it calls PostgreSQL.
pub fn controller() -> Controller<PostgresServer> {
    controller_for::<Pools>()
}

fn controller_for<P: Postgres>() -> Controller<PostgresServer> {
    Controller::typed(reconcile::<P>)
        .cleanup(cleanup::<P>)
        .paused_when(is_paused)
        .backoff(FIRST_RETRY, POLL)
}

async fn reconcile<P: Postgres>(
    server: Arc<PostgresServer>,
    secrets: Follows<Secret>,
    postgres: State<P>,
) -> Result<Outcome<PostgresServerStatus>> {
    let login = Login::read(&server, &secrets).await?;
    let status = PostgresServerStatus {
        version: Some(postgres.version(&login).await?),
        ..Default::default()
    };
    Ok(Outcome::done(status).requeue_after(POLL))
}

/// Databases need their server to clean up after themselves, so it goes last.
async fn cleanup<P: Postgres>(
    server: Arc<PostgresServer>,
    databases: Watches<Database>,
    postgres: State<P>,
) -> Result<Outcome> {
    let mut databases = databases.list()?;
    databases.retain(|it| it.spec.server_ref == server.name_any());
    if !databases.is_empty() {
        let what = format!("the deletion of its Databases ({} left)", databases.len());
        return Ok(Outcome::waiting((), what));
    }
    postgres.close(&server.name_any()).await;
    Ok(Outcome::done(()))
}

#[cfg(test)]
mod tests;
