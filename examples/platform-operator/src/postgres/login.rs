//! How to reach a PostgresServer as its administrator.

use deadpool_postgres::tokio_postgres::Config;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use opgen_runtime::{Error, Follows, Result};

use crate::api::platform::v1::postgres_server::{PostgresServer, SecretRef};

pub struct Login {
    /// The PostgresServer's name.
    pub server: String,
    pub config: Config,
}

impl Login {
    /// The caller is reconciled again when the admin Secret changes, as it is read through `Follows`.
    pub async fn read(server: &PostgresServer, secrets: &Follows<Secret>) -> Result<Self> {
        let SecretRef { namespace, name } = &server.spec.admin_secret_ref;
        let secret = secrets.in_namespace(namespace).get(name).await?;
        let data = secret.and_then(|it| it.data).unwrap_or_default();
        let (Some(username), Some(password)) = (data.get("username"), data.get("password")) else {
            let why =
                format!("there is no Secret {namespace}/{name} with a username and a password");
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
        let server = server.name_any();
        Ok(Self { server, config })
    }
}
