//! The administrator's connections to each PostgresServer.

use std::{collections::HashMap, time::Duration};

use deadpool_postgres::tokio_postgres::{Config, NoTls};
use deadpool_postgres::{
    Client, Manager, ManagerConfig, Pool, PoolError, RecyclingMethod, Runtime,
};
use opgen_runtime::{Error, Result, State};
use tokio::sync::Mutex;

use super::{Login, Postgres, tenant::Tenant};
use crate::api::platform::v1::database::Database;
use crate::args::Args;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The class of SQLSTATE codes for a login that is refused.
const INVALID_AUTHORIZATION: &str = "28";

pub struct Pools {
    size: usize,
    by_server: Mutex<HashMap<String, (Config, Pool)>>,
}

/// It connects to nothing, so a server that is down cannot keep the operator from starting.
pub async fn make_pools(args: State<Args>) -> Result<Pools> {
    Ok(Pools {
        size: args.pool_size.into(),
        by_server: Mutex::default(),
    })
}

impl Postgres for Pools {
    async fn version(&self, login: &Login) -> Result<String> {
        let admin = self.connect(login).await?;
        Ok(admin
            .query_one("SHOW server_version", &[])
            .await?
            .try_get(0)?)
    }

    async fn ensure(&self, login: &Login, database: &Database) -> Result<()> {
        self.tenant(login, database).await?.ensure().await
    }

    async fn set_password(
        &self,
        login: &Login,
        database: &Database,
        password: &[u8],
    ) -> Result<()> {
        let tenant = self.tenant(login, database).await?;
        tenant.set_password(password).await
    }

    async fn remove(&self, login: &Login, database: &Database) -> Result<()> {
        self.tenant(login, database).await?.remove().await
    }

    async fn close(&self, server: &str) {
        self.by_server.lock().await.remove(server);
    }
}

impl Pools {
    async fn tenant(&self, login: &Login, database: &Database) -> Result<Tenant> {
        Tenant::new(self.connect(login).await?, database)
    }

    async fn connect(&self, login: &Login) -> Result<Client> {
        self.pool(login).await?.get().await.map_err(with_reason)
    }

    /// A new address or login gets a new pool, and the old one closes once it is out of use.
    async fn pool(&self, Login { server, config }: &Login) -> Result<Pool> {
        let mut pools = self.by_server.lock().await;
        if let Some((current, pool)) = pools.get(server)
            && current == config
        {
            return Ok(pool.clone());
        }
        let recycling_method = RecyclingMethod::Verified;
        let manager =
            Manager::from_config(config.clone(), NoTls, ManagerConfig { recycling_method });
        let pool = Pool::builder(manager)
            .max_size(self.size)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(TIMEOUT))
            .recycle_timeout(Some(TIMEOUT))
            .build()?;
        pools.insert(server.clone(), (config.clone(), pool.clone()));
        Ok(pool)
    }
}

fn with_reason(error: PoolError) -> Error {
    let state = match &error {
        PoolError::Backend(error) => error.code(),
        _ => None,
    };
    let reason = match state {
        Some(state) if state.code().starts_with(INVALID_AUTHORIZATION) => "AuthFailed",
        _ => "ServerUnreachable",
    };
    Error::from(error).reason(reason)
}
