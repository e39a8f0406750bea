use kube::ResourceExt;
use opgen_testkit::{Call, Failure, Result, UnitEnv};
use serde_json::{from_value, json};

use super::*;

fn start() -> Result<(UnitEnv, WebCluster)> {
    let env = UnitEnv::new(crate::operator())?;
    let web = env.read("config/samples/platform_v1_webcluster.yaml")?;
    Ok((env, web))
}

/// Runs it until its version is checked, and its StatefulSet applied.
async fn pass_check(env: &mut UnitEnv, web: &WebCluster) -> Result<StatefulSet> {
    let job = env.reconcile(web).await?.applied::<Job>()?.remove(0);
    env.mark_ready::<Job>(&job.name_any())?;
    Ok(env.reconcile(web).await?.applied()?.remove(0))
}

fn pod_spec(set: StatefulSet) -> serde_json::Value {
    json!(set.spec.map(|it| it.template))
}

#[tokio::test]
async fn no_pod_gets_a_version_before_it_is_checked() -> Result {
    let (mut env, mut web) = start()?;
    let set = pass_check(&mut env, &web).await?;
    assert_eq!(
        pod_spec(set)["spec"]["containers"][0]["image"],
        "nginx:1.22"
    );
    assert_eq!(env.list::<ServiceMonitor>()?.len(), 1);
    env.get::<PodDisruptionBudget>("shop-web")?;

    (web.spec.version, web.spec.config) = ("1.23".into(), "gzip on;".into());
    let run = env.reconcile(&web).await?;
    assert_eq!(run.waiting_for(), Some("the check of 1.23"));
    assert_eq!(run.deleted::<Job>()?.len(), 1);
    assert_eq!(run.applied::<ConfigMap>()?[0].name_any(), "shop-check");
    assert_eq!(run.writes().len(), 2, "{run}");

    let set = pass_check(&mut env, &web).await?;
    assert_eq!(
        pod_spec(set)["spec"]["containers"][0]["image"],
        "nginx:1.23"
    );
    Ok(())
}

#[tokio::test]
async fn pods_roll_for_a_new_configuration_or_certificate() -> Result {
    let (mut env, mut web) = start()?;
    env.uninstall::<ServiceMonitor>();
    let first = pod_spec(pass_check(&mut env, &web).await?);
    web.spec.config = "gzip on;".into();
    let second = pod_spec(env.reconcile(&web).await?.applied()?.remove(0));
    assert_ne!(second["metadata"], first["metadata"]);

    web.spec.tls_secret_name = Some("tls".into());
    let run = env.reconcile(&web).await?;
    assert_eq!(
        (run.waiting_for(), run.writes().len()),
        (Some("the Secret tls"), 0)
    );
    for certificate in ["first", "renewed"] {
        let tls = json!({"metadata": {"name": "tls"}, "stringData": {"tls.crt": certificate}});
        env.given::<Secret>(&from_value(tls)?)?;
        assert_eq!(
            env.reconcile(&web).await?.applied::<StatefulSet>()?.len(),
            1
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_autoscalers_replicas_stay() -> Result {
    let (mut env, mut web) = start()?;
    let mut set = pass_check(&mut env, &web).await?;
    set.spec.get_or_insert_default().replicas = Some(7);
    for (is_autoscaled, expected) in [(true, 7), (false, 2)] {
        env.given(&set)?;
        web.spec.autoscaled = is_autoscaled;
        env.reconcile(&web).await?;
        let spec = env.get::<StatefulSet>("shop-web")?.spec;
        assert_eq!(spec.and_then(|it| it.replicas), Some(expected));
    }
    Ok(())
}

#[tokio::test]
async fn a_larger_size_grows_the_claims_and_replaces_the_set() -> Result {
    let (mut env, mut web) = start()?;
    pass_check(&mut env, &web).await?;
    let spec = json!({"resources": {"requests": {"storage": "1Gi"}}});
    let claim = json!({"metadata": {"name": "data-shop-web-0"}, "spec": spec});
    env.given::<PersistentVolumeClaim>(&from_value(claim)?)?;

    web.spec.storage.size.0 = "2Gi".into();
    env.fail::<StatefulSet>(Call::Apply, "shop-web", Failure::Immutable)?;
    let expected = [
        "edited PersistentVolumeClaim default/data-shop-web-0",
        "deleted StatefulSet default/shop-web",
    ];
    assert_eq!(env.reconcile(&web).await?.writes(), expected);
    Ok(())
}

#[tokio::test]
async fn the_status_lists_its_own_servers() -> Result {
    let (mut env, web) = start()?;
    let (servers, checks) = (labels::of_servers(&web), labels::of_checks(&web));
    for (name, labels) in [("a", &servers), ("b", &servers), ("check", &checks)] {
        env.given::<Pod>(&from_value(
            json!({"metadata": {"name": name, "labels": labels}}),
        )?)?;
    }
    env.mark_ready::<Pod>("b")?;

    let run = env.reconcile(&web).await?;
    let expected = json!([{"name": "a", "ready": false}, {"name": "b", "ready": true}]);
    assert_eq!(json!(run.status())["pods"], expected);
    Ok(())
}
