use opgen_runtime::{Change, Findings, Operation, Reads, Result, Webhook};

use crate::api::platform::v1::{database::Database, postgres_server::PostgresServer};

/// On create only: a Database whose server has gone must still be editable, and deletable.
pub fn webhook() -> Webhook {
    Webhook::async_validation(validate).on([Operation::Create])
}

async fn validate(change: Change<Database>, servers: Reads<PostgresServer>) -> Result<Findings> {
    let mut findings = Findings::default();
    if let Change::Create(database) = change {
        let (field, name) = ("spec.serverRef", &database.spec.server_ref);
        match servers.get(name).await? {
            None => findings.error(field, format!("there is no PostgresServer {name}")),
            Some(server) if server.metadata.deletion_timestamp.is_some() => {
                findings.error(field, format!("the PostgresServer {name} is being deleted"));
            }
            Some(_) => {}
        }
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_new_database_needs_a_server_that_is_there_to_stay() -> opgen_testkit::Result {
        let mut env = opgen_testkit::UnitEnv::new(crate::operator())?;
        let database: Database = env.read("config/samples/platform_v1_database.yaml")?;
        let server: PostgresServer = env.read("config/samples/platform_v1_postgresserver.yaml")?;
        assert_eq!(
            env.admit_create(&database).await?.refused_fields,
            ["spec.serverRef"]
        );
        assert!(env.admit_update(&database, &database).await?.is_allowed());

        env.given(&server)?;
        assert!(env.admit_create(&database).await?.is_allowed());

        env.given(&database)?;
        env.cleanup(&server).await?;
        assert!(!env.admit_create(&database).await?.is_allowed());
        Ok(())
    }
}
