use kube::ResourceExt;
use opgen_testkit::{Call, Failure, Result, UnitEnv};

use super::*;
use crate::annotations::ROTATION;
use crate::postgres::fake::{Fake, TAKEN};

const SECRET: &str = "orders-credentials";

fn start() -> Result<(UnitEnv, Fake, Database)> {
    let postgres = Fake::default();
    let (env, _) = postgres.env(controller_for::<Fake>())?;
    let database = env.read("config/samples/platform_v1_database.yaml")?;
    Ok((env, postgres, database))
}

fn stored(env: &UnitEnv, key: &str) -> Result<String> {
    let value = env
        .get::<Secret>(SECRET)?
        .data
        .and_then(|mut it| it.remove(key));
    Ok(String::from_utf8(value.unwrap_or_default().0)?)
}

#[tokio::test]
async fn the_role_gets_the_secrets_password_which_changes_only_on_request() -> Result {
    let (mut env, postgres, mut database) = start()?;
    let run = env.reconcile(&database).await?;
    let first = stored(&env, "password")?;
    assert_eq!(
        postgres.calls().await,
        ["ensure orders", &format!("password {first}")]
    );
    let server = env.get::<PostgresServer>(&database.spec.server_ref)?;
    assert_eq!((first.len(), stored(&env, "host")?), (32, server.spec.host));
    assert_eq!(
        run.status().and_then(|it| it.secret_name.as_deref()),
        Some(SECRET)
    );
    assert_eq!(run.requeue_after(), Some(POLL));
    assert!(env.reconcile(&database).await?.writes().is_empty());

    database
        .annotations_mut()
        .insert(ROTATION.into(), "today".into());
    env.reconcile(&database).await?;
    let second = stored(&env, "password")?;
    assert_ne!(second, first);
    assert_eq!(
        postgres.calls().await.pop(),
        Some(format!("password {second}"))
    );
    assert!(env.reconcile(&database).await?.writes().is_empty());
    Ok(())
}

#[tokio::test]
async fn no_password_is_set_that_the_secret_does_not_have() -> Result {
    let (mut env, postgres, database) = start()?;
    env.fail::<Secret>(Call::Apply, SECRET, Failure::Unavailable)?;

    let run = env.reconcile(&database).await?;
    assert_eq!(postgres.calls().await, ["ensure orders"]);
    assert_eq!(run.requeue_after(), Some(FIRST_RETRY));
    Ok(())
}

#[tokio::test]
async fn a_taken_name_or_a_missing_server_gets_no_secret() -> Result {
    let (mut env, postgres, mut database) = start()?;
    for (name, server, reason) in [
        (TAKEN, "main", "NameConflict"),
        ("orders", "far", "ServerNotFound"),
    ] {
        (database.spec.name, database.spec.server_ref) = (name.into(), server.into());
        let run = env.reconcile(&database).await?;
        assert_eq!(run.error().map(|it| &*it.reason), Some(reason));
        assert!(run.writes().is_empty() && postgres.calls().await.is_empty());
    }
    Ok(())
}

#[tokio::test]
async fn only_the_policy_delete_drops_the_database() -> Result {
    let (mut env, postgres, mut database) = start()?;
    for (policy, calls) in [
        (DeletionPolicy::Retain, vec![]),
        (DeletionPolicy::Delete, vec!["remove orders"]),
    ] {
        database.spec.deletion_policy = policy;
        assert!(env.cleanup(&database).await?.object().is_none());
        assert_eq!(postgres.calls().await, calls);
    }
    Ok(())
}

#[tokio::test]
async fn a_paused_database_is_left_alone() -> Result {
    let (mut env, postgres, mut database) = start()?;
    database
        .annotations_mut()
        .insert("platform.example.com/paused".into(), "true".into());

    assert!(
        env.reconcile(&database)
            .await?
            .condition("Paused")
            .is_some()
    );
    assert!(postgres.calls().await.is_empty());
    Ok(())
}
