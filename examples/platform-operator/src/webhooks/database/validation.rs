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
