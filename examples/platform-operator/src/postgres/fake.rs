//! A PostgreSQL for unit tests, which only notes what it is asked.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use opgen_runtime::{Controller, Error, Operator, Result};
use opgen_testkit::UnitEnv;
use tokio::sync::Mutex;

use super::{Login, Postgres};
use crate::api::platform::v1::{database::Database, postgres_server::PostgresServer};

/// A database of this name is somebody else's.
pub const TAKEN: &str = "taken";

#[derive(Clone, Default)]
pub struct Fake(Arc<Mutex<Vec<String>>>);

impl Fake {
    /// With the sample server, and the Secret of its administrator.
    pub fn env<K>(
        &self,
        controller: Controller<K>,
    ) -> opgen_testkit::Result<(UnitEnv, PostgresServer)> {
        let operator = Operator::new("platform-operator")
            .crd::<PostgresServer>()
            .crd::<Database>();
        let mut env = UnitEnv::new(operator.controller(controller).state(self.clone()))?;
        env.given(&env.read::<Secret>("config/fixtures/postgres-admin.yaml")?)?;
        let server = env.given(&env.read("config/samples/platform_v1_postgresserver.yaml")?)?;
        Ok((env, server))
    }

    /// Those since the last time.
    pub async fn calls(&self) -> Vec<String> {
        std::mem::take(&mut *self.0.lock().await)
    }

    async fn note(&self, call: String) {
        self.0.lock().await.push(call);
    }
}

impl Postgres for Fake {
    async fn version(&self, login: &Login) -> Result<String> {
        let user = login.config.get_user().unwrap_or_default();
        self.note(format!("log in to {} as {user}", login.server))
            .await;
        Ok("18.1".to_owned())
    }

    async fn ensure(&self, _: &Login, database: &Database) -> Result<()> {
        if database.spec.name == TAKEN {
            return Err(Error::retry("it is taken").reason("NameConflict"));
        }
        self.note(format!("ensure {}", database.spec.name)).await;
        Ok(())
    }

    async fn set_password(&self, _: &Login, _: &Database, password: &[u8]) -> Result<()> {
        self.note(format!("password {}", String::from_utf8_lossy(password)))
            .await;
        Ok(())
    }

    async fn remove(&self, _: &Login, database: &Database) -> Result<()> {
        self.note(format!("remove {}", database.spec.name)).await;
        Ok(())
    }

    async fn close(&self, server: &str) {
        self.note(format!("close {server}")).await;
    }
}
