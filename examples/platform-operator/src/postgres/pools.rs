//! The administrator's connections to each PostgresServer.

use std::{collections::HashMap, time::Duration};

use deadpool_postgres::tokio_postgres::{Config, NoTls};
use deadpool_postgres::{
    Client, Manager, ManagerConfig, Pool, PoolError, RecyclingMethod, Runtime,
};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use opgen_runtime::{Error, Follows, Result, State};
use tokio::sync::Mutex;

use crate::api::platform::v1::postgres_server::{PostgresServer, SecretRef};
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

impl Pools {
    /// The caller is reconciled again when the admin Secret changes, as it is read through `Follows`.
    pub async fn connect(
        &self,
        server: &PostgresServer,
        secrets: &Follows<Secret>,
    ) -> Result<Client> {
        let config = admin_config(server, secrets).await?;
        let pool = self.pool(server, config).await?;
        pool.get().await.map_err(with_reason)
    }

    pub async fn close(&self, server: &PostgresServer) {
        self.by_server.lock().await.remove(&server.name_any());
    }

    /// A new address or login gets a new pool, and the old one closes once it is out of use.
    async fn pool(&self, server: &PostgresServer, config: Config) -> Result<Pool> {
        let mut pools = self.by_server.lock().await;
        if let Some((current, pool)) = pools.get(&server.name_any())
            && *current == config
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
        pools.insert(server.name_any(), (config, pool.clone()));
        Ok(pool)
    }
}

async fn admin_config(server: &PostgresServer, secrets: &Follows<Secret>) -> Result<Config> {
    let SecretRef { namespace, name } = &server.spec.admin_secret_ref;
    let secret = secrets.in_namespace(namespace).get(name).await?;
    let data = secret.and_then(|it| it.data).unwrap_or_default();
    let (Some(username), Some(password)) = (data.get("username"), data.get("password")) else {
        let why = format!("there is no Secret {namespace}/{name} with a username and a password");
        return Err(Error::terminal(why).reason("AdminSecretMissing"));
    };
    let mut config = Config::new();
    config
        .host(&server.spec.host)
        .port(server.spec.port)
        .user(String::from_utf8_lossy(&username.0))
        .password(&password.0)
        .dbname("postgres")
        .application_name("platform-operator");
    Ok(config)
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
