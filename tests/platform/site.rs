//! What one test has to itself: a PostgreSQL, its PostgresServer, and two namespaces.

use std::time::Duration;

use k8s_openapi::ByteString;
use serde_json::{Value, from_value, json};

use crate::{
    install::Install,
    support::{platform::object, postgres::*, *},
};

/// The operator's `application_name`.
pub const OPERATOR: &str = "platform-operator";
/// Well short of the minute after which the operator would look anyway.
pub const AT_ONCE: Duration = Duration::from_secs(10);

pub struct Site {
    pub postgres: Postgres,
    /// Has the Databases. The PostgresServer has its name.
    pub space: Space,
    /// Has the admin Secret.
    pub vault: Space,
    pub server: String,
}

impl Site {
    pub fn new(install: &Install) -> Self {
        let space = install.cluster.new_space();
        let site = Self {
            postgres: Postgres::start(),
            vault: install.cluster.new_space(),
            server: format!("postgresserver/{}", space.name),
            space,
        };
        site.set_admin_password(ADMIN_PASSWORD);
        let secret = json!({"namespace": site.vault.name, "name": "admin"});
        let port = site.postgres.port;
        let spec = json!({"host": "127.0.0.1", "port": port, "adminSecretRef": secret});
        (site.space).apply(&object("PostgresServer", &site.space.name, spec));
        site.space.wait_ready(&site.server);
        site
    }

    /// In the Secret only.
    pub fn set_admin_password(&self, password: &str) {
        self.vault.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "admin"},
            "stringData": {"username": ADMIN, "password": password},
        }));
    }

    /// A Database whose policy is `Delete`.
    pub fn database(&self, object_name: &str, name: &str) -> Value {
        let spec = json!({"serverRef": self.space.name, "name": name, "deletionPolicy": "Delete"});
        object("Database", object_name, spec)
    }

    #[track_caller]
    pub fn create_ready(&self, name: &str) -> Value {
        self.space.apply(&self.database(name, name));
        self.space.wait_ready(&format!("database/{name}"))
    }

    #[track_caller]
    pub fn delete(&self, object: &str) {
        self.space.run(&format!("delete {object} --wait=false"));
        self.space.wait_gone(object);
    }

    pub fn annotate(&self, name: &str, annotation: &str) {
        self.space.run(&format!(
            "annotate --overwrite database/{name} platform.example.com/{annotation}"
        ));
    }

    #[track_caller]
    pub fn pause(&self, name: &str) {
        self.annotate(name, "paused=true");
        let is_paused = |it: &Value| condition(it, "Paused")["status"] == "True";
        self.space.wait(&format!("database/{name}"), is_paused);
    }

    #[track_caller]
    pub fn credential(&self, name: &str, key: &str) -> String {
        let secret = self.space.wait_for(&format!("secret/{name}-credentials"));
        let bytes: ByteString = from_value(secret["data"][key].clone()).unwrap();
        String::from_utf8(bytes.0).unwrap()
    }

    /// As an application would, with what the Database's Secret says.
    pub fn query(&self, name: &str, statements: &str) -> Result<String, String> {
        let [user, password, database] =
            ["username", "password", "database"].map(|key| self.credential(name, key));
        self.postgres.query(&user, &password, &database, statements)
    }

    #[track_caller]
    pub fn assert_has_only(&self, names: &[&str]) {
        assert_eq!(self.postgres.databases(), names);
        assert_eq!(self.postgres.roles(), names);
    }
}

impl Drop for Site {
    /// So that the shared operator does not go on calling a port that is no longer this test's.
    fn drop(&mut self) {
        let _ = self.vault.attempt("delete secret admin", "");
    }
}
