use opgen_testkit::Result;

use super::*;
use crate::postgres::fake::Fake;

#[tokio::test]
async fn it_reports_the_version_and_looks_again() -> Result {
    let postgres = Fake::default();
    let (mut env, server) = postgres.env(controller_for::<Fake>())?;

    let run = env.reconcile(&server).await?;
    assert_eq!(postgres.calls().await, ["log in to main as postgres"]);
    assert_eq!(
        run.status().and_then(|it| it.version.as_deref()),
        Some("18.1")
    );
    assert_eq!(run.requeue_after(), Some(POLL));

    env.remove::<Secret>("default/postgres-admin")?;
    let run = env.reconcile(&server).await?;
    assert_eq!(
        run.error().map(|it| &*it.reason),
        Some("AdminSecretMissing")
    );
    Ok(())
}

#[tokio::test]
async fn it_goes_only_after_its_own_databases() -> Result {
    let postgres = Fake::default();
    let (mut env, server) = postgres.env(controller_for::<Fake>())?;
    let mut database: Database = env.read("config/samples/platform_v1_database.yaml")?;
    env.given(&database)?;
    (database.metadata.name, database.spec.server_ref) = (Some("far".into()), "other".into());
    env.given(&database)?;

    let run = env.cleanup(&server).await?;
    assert_eq!(
        run.waiting_for(),
        Some("the deletion of its Databases (1 left)")
    );
    assert!(postgres.calls().await.is_empty());

    env.remove::<Database>("default/orders")?;
    assert!(env.cleanup(&server).await?.object().is_none());
    assert_eq!(postgres.calls().await, ["close main"]);
    Ok(())
}
