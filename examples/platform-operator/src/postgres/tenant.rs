//! The role and the database of one Database, and the record that they are its own.
//!
//! That record is a comment with the object's uid. Whatever lacks it is neither altered nor dropped.
//! A tenant may replace its database's comment, so that of its role also holds the database's oid.
//! The statements of one `batch_execute` are one transaction.

use deadpool_postgres::Client;
use kube::ResourceExt;
use opgen_runtime::{Error, Result};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use postgres_protocol::password::scram_sha_256;

use crate::api::platform::v1::database::Database;

const ROLE_IS_OURS: &str = "
    SELECT starts_with(shobj_description(oid, 'pg_authid'), $2) FROM pg_roles WHERE rolname = $1";
const DATABASE_IS_OURS: &str = "
    SELECT shobj_description(db.oid, 'pg_database') = $2
        OR shobj_description(role.oid, 'pg_authid') = $2 || ' ' || db.oid
    FROM pg_database db LEFT JOIN pg_roles role ON rolname = datname WHERE datname = $1";
const DATABASE_OID: &str = "SELECT oid FROM pg_database WHERE datname = $1";

pub struct Tenant {
    admin: Client,
    name: String,
    /// The database's name until it has its comment. No Database can ask for one with this prefix.
    draft_name: String,
    comment: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    Ours,
    Foreign,
}

impl Tenant {
    pub fn new(admin: Client, database: &Database) -> Result<Self> {
        let uid = database
            .uid()
            .ok_or_else(|| Error::retry("it has no uid"))?;
        Ok(Self {
            admin,
            name: database.spec.name.clone(),
            draft_name: format!("pg_draft_{uid}"),
            comment: format!("platform-operator {uid}"),
        })
    }

    /// Creates what is missing and repairs the rest, unless either name is somebody else's.
    pub async fn ensure(&self) -> Result<()> {
        let role = self.find(ROLE_IS_OURS).await?;
        let database = self.find(DATABASE_IS_OURS).await?;
        for (kind, found) in [("role", role), ("database", database)] {
            if found == Found::Foreign {
                let why = format!("the {kind} {} exists, and is not this object's", self.name);
                return Err(Error::retry(why).reason("NameConflict"));
            }
        }
        if role == Found::Nothing {
            self.create_role().await?;
        }
        if database == Found::Nothing {
            self.create_database().await?;
        }
        self.repair().await
    }

    /// Call it after [`Self::ensure`]. Only a hash is sent, so no log of the server has the password.
    pub async fn set_password(&self, password: &[u8]) -> Result<()> {
        let name = escape_identifier(&self.name);
        let hash = escape_literal(&scram_sha_256(password));
        self.run(format!("ALTER ROLE {name} PASSWORD {hash}")).await
    }

    /// Drops what is ours, and ends the sessions in it.
    pub async fn remove(&self) -> Result<()> {
        let name = escape_identifier(&self.name);
        self.drop_draft().await?;
        if self.find(DATABASE_IS_OURS).await? == Found::Ours {
            self.run(format!("ALTER DATABASE {name} IS_TEMPLATE false"))
                .await?;
            self.run(format!("DROP DATABASE {name} (FORCE)")).await?;
        }
        if self.find(ROLE_IS_OURS).await? == Found::Ours {
            self.run(format!("DROP ROLE {name}")).await?;
        }
        Ok(())
    }

    async fn create_role(&self) -> Result<()> {
        let (name, comment) = (escape_identifier(&self.name), escape_literal(&self.comment));
        self.run(format!(
            "CREATE ROLE {name};
             COMMENT ON ROLE {name} IS {comment}"
        ))
        .await
    }

    /// `CREATE DATABASE` cannot be in a transaction. So that a crash leaves nothing that looks like
    /// somebody else's, the database gets its real name together with its comment.
    async fn create_database(&self) -> Result<()> {
        let (name, comment) = (escape_identifier(&self.name), escape_literal(&self.comment));
        let draft = escape_identifier(&self.draft_name);
        self.drop_draft().await?;
        // Nobody can be connected to template0, which would make this fail.
        self.run(format!(
            "CREATE DATABASE {draft} TEMPLATE template0 ALLOW_CONNECTIONS false"
        ))
        .await?;
        self.run(format!(
            "COMMENT ON DATABASE {draft} IS {comment};
             ALTER DATABASE {draft} RENAME TO {name}"
        ))
        .await
    }

    async fn drop_draft(&self) -> Result<()> {
        let draft = escape_identifier(&self.draft_name);
        self.run(format!("DROP DATABASE IF EXISTS {draft}")).await
    }

    async fn repair(&self) -> Result<()> {
        let name = escape_identifier(&self.name);
        let row = self.admin.query_one(DATABASE_OID, &[&self.name]).await?;
        let record = escape_literal(&format!("{} {}", self.comment, row.try_get::<_, u32>(0)?));
        self.run(format!(
            "COMMENT ON ROLE {name} IS {record};
             ALTER ROLE {name} LOGIN VALID UNTIL 'infinity'
                 NOSUPERUSER NOCREATEDB NOCREATEROLE NOREPLICATION NOBYPASSRLS;
             ALTER DATABASE {name} OWNER TO {name};
             ALTER DATABASE {name} ALLOW_CONNECTIONS true;
             REVOKE ALL ON DATABASE {name} FROM PUBLIC"
        ))
        .await
    }

    async fn find(&self, query: &str) -> Result<Found> {
        let Some(row) = self
            .admin
            .query_opt(query, &[&self.name, &self.comment])
            .await?
        else {
            return Ok(Found::Nothing);
        };
        match row.try_get::<_, Option<bool>>(0)? {
            Some(true) => Ok(Found::Ours),
            _ => Ok(Found::Foreign),
        }
    }

    async fn run(&self, statements: String) -> Result<()> {
        Ok(self.admin.batch_execute(&statements).await?)
    }
}
