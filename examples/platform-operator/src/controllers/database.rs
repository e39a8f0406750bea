mod credentials;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use opgen_runtime::{Controller, Counter, Error, Follows, Outcome, Owns, Result, State, Watches};

use self::credentials::Credentials;
use crate::annotations::is_paused;
use crate::api::platform::v1::database::{Database, DatabaseStatus, DeletionPolicy};
use crate::api::platform::v1::postgres_server::PostgresServer;
use crate::postgres::{FIRST_RETRY, POLL, Pools, Tenant};

static ROTATIONS: Counter = Counter::new(
    "platform_password_rotations",
    "Passwords that were replaced on request",
);

pub fn controller() -> Controller<Database> {
    Controller::typed(reconcile)
        .cleanup(cleanup)
        .paused_when(is_paused)
        .backoff(FIRST_RETRY, POLL)
}

async fn reconcile(
    database: Arc<Database>,
    servers: Watches<PostgresServer>,
    admin_secrets: Follows<Secret>,
    secrets: Owns<Secret>,
    pools: State<Pools>,
) -> Result<Outcome<DatabaseStatus>> {
    let server = server_of(&database, &servers)?;
    let tenant = Tenant::new(pools.connect(&server, &admin_secrets).await?, &database)?;
    tenant.ensure().await?;

    // The Secret comes first, so that no crash leaves the role with a password that nobody has.
    let name = credentials::secret_name(&database);
    let credentials = Credentials::new(&database, secrets.get(&name)?.as_ref());
    secrets.apply(credentials.secret(&server)).await?;
    if credentials.is_rotated {
        ROTATIONS.of(&*database).inc();
    }
    tenant.set_password(&credentials.password).await?;

    let status = DatabaseStatus {
        secret_name: Some(name),
        ..Default::default()
    };
    Ok(Outcome::done(status).requeue_after(POLL))
}

async fn cleanup(
    database: Arc<Database>,
    servers: Watches<PostgresServer>,
    admin_secrets: Follows<Secret>,
    pools: State<Pools>,
) -> Result<()> {
    if database.spec.deletion_policy == DeletionPolicy::Retain {
        return Ok(());
    }
    let server = server_of(&database, &servers)?;
    let tenant = Tenant::new(pools.connect(&server, &admin_secrets).await?, &database)?;
    tenant.remove().await
}

fn server_of(database: &Database, servers: &Watches<PostgresServer>) -> Result<PostgresServer> {
    let name = &database.spec.server_ref;
    servers.get(name)?.ok_or_else(|| {
        Error::terminal(format!("there is no PostgresServer {name}")).reason("ServerNotFound")
    })
}
