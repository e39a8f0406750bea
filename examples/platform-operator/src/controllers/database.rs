mod credentials;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use opgen_runtime::{Controller, Counter, Error, Follows, Outcome, Owns, Result, State, Watches};

use self::credentials::Credentials;
use crate::annotations::is_paused;
use crate::api::platform::v1::database::{Database, DatabaseStatus, DeletionPolicy};
use crate::api::platform::v1::postgres_server::PostgresServer;
use crate::postgres::{FIRST_RETRY, Login, POLL, Pools, Postgres};

static ROTATIONS: Counter = Counter::new(
    "platform_password_rotations",
    "Passwords that were replaced on request",
);

/// It is not `dry_run_safe`, as it calls PostgreSQL.
pub fn controller() -> Controller<Database> {
    controller_for::<Pools>()
}

fn controller_for<P: Postgres>() -> Controller<Database> {
    Controller::typed(reconcile::<P>)
        .cleanup(cleanup::<P>)
        .paused_when(is_paused)
        .backoff(FIRST_RETRY, POLL)
}

async fn reconcile<P: Postgres>(
    database: Arc<Database>,
    servers: Watches<PostgresServer>,
    admin_secrets: Follows<Secret>,
    secrets: Owns<Secret>,
    postgres: State<P>,
) -> Result<Outcome<DatabaseStatus>> {
    let server = server_of(&database, &servers)?;
    let login = Login::read(&server, &admin_secrets).await?;
    postgres.ensure(&login, &database).await?;

    // The Secret comes first, so that no crash leaves the role with a password that nobody has.
    let name = credentials::secret_name(&database);
    let credentials = Credentials::new(&database, secrets.get(&name)?.as_ref());
    secrets.apply(credentials.secret(&server)).await?;
    if credentials.is_rotated {
        ROTATIONS.of(&*database).inc();
    }
    postgres
        .set_password(&login, &database, &credentials.password)
        .await?;

    let status = DatabaseStatus {
        secret_name: Some(name),
        ..Default::default()
    };
    Ok(Outcome::done(status).requeue_after(POLL))
}

async fn cleanup<P: Postgres>(
    database: Arc<Database>,
    servers: Watches<PostgresServer>,
    admin_secrets: Follows<Secret>,
    postgres: State<P>,
) -> Result<()> {
    if database.spec.deletion_policy == DeletionPolicy::Retain {
        return Ok(());
    }
    let server = server_of(&database, &servers)?;
    let login = Login::read(&server, &admin_secrets).await?;
    postgres.remove(&login, &database).await
}

fn server_of(database: &Database, servers: &Watches<PostgresServer>) -> Result<PostgresServer> {
    let name = &database.spec.server_ref;
    servers.get(name)?.ok_or_else(|| {
        Error::terminal(format!("there is no PostgresServer {name}")).reason("ServerNotFound")
    })
}

#[cfg(test)]
mod tests;
