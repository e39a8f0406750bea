//! The password of a Database, and the Secret that keeps it.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, api::ObjectMeta};
use opgen_runtime::child_name;
use rand::distr::{Alphanumeric, SampleString};

use crate::annotations::{ROTATION, rotation};
use crate::api::platform::v1::{database::Database, postgres_server::PostgresServer};

pub struct Credentials<'a> {
    database: &'a Database,
    pub password: Vec<u8>,
    pub is_rotated: bool,
}

pub fn secret_name(database: &Database) -> String {
    child_name(&database.name_any(), "credentials")
}

impl<'a> Credentials<'a> {
    /// The Secret notes which request its password answers, so that each request rotates it once.
    pub fn new(database: &'a Database, stored: Option<&Secret>) -> Self {
        let is_rotated = stored.is_some_and(|it| rotation(it) != rotation(database));
        let kept = stored.filter(|_| !is_rotated).and_then(password_in);
        Self {
            database,
            password: kept.unwrap_or_else(random_password),
            is_rotated,
        }
    }

    pub fn secret(&self, server: &PostgresServer) -> Secret {
        let (name, port) = (&self.database.spec.name, server.spec.port.to_string());
        let data = [
            ("host", server.spec.host.as_bytes()),
            ("port", port.as_bytes()),
            ("database", name.as_bytes()),
            ("username", name.as_bytes()),
            ("password", &self.password),
        ];
        let data = data.map(|(key, value)| (key.to_owned(), ByteString(value.to_vec())));
        let request = (ROTATION.to_owned(), rotation(self.database).to_owned());
        Secret {
            metadata: ObjectMeta {
                name: Some(secret_name(self.database)),
                annotations: Some([request].into()),
                ..Default::default()
            },
            data: Some(data.into()),
            ..Default::default()
        }
    }
}

fn password_in(secret: &Secret) -> Option<Vec<u8>> {
    let password = secret.data.as_ref()?.get("password")?;
    Some(password.0.clone()).filter(|it| !it.is_empty())
}

fn random_password() -> Vec<u8> {
    Alphanumeric.sample_string(&mut rand::rng(), 32).into()
}
