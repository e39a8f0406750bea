use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        authentication::v1::UserInfo,
        batch::v1::Job,
        core::v1::{ConfigMap, Pod, Secret},
    },
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, ResourceExt};
use opgen_runtime::{
    Admission, ApplyOptions, Change, Controller, Deletes, Edits, Error, Events, Evicts, Findings,
    Follows, Logs, Manages, Operator, Outcome, Owns, Reads, Result, Scales, State, Task, Watches,
    Webhook,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::*;

#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Shop",
    namespaced,
    status = "ShopStatus"
)]
struct ShopSpec {
    image: String,
    maps: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
struct ShopStatus {
    seen: Option<String>,
    #[serde(default)]
    conditions: Vec<Condition>,
}

fn shop(image: &str, maps: &[&str]) -> Shop {
    let maps = maps.iter().map(ToString::to_string).collect();
    Shop::new(
        "web",
        ShopSpec {
            image: image.to_owned(),
            maps,
        },
    )
}

fn object<K: DeserializeOwned>(name: &str, mut rest: Value) -> K {
    rest["metadata"]["name"] = name.into();
    serde_json::from_value(rest).unwrap()
}

fn named<K: DeserializeOwned>(name: &str) -> K {
    object(name, json!({}))
}

fn deployment(image: &str) -> Deployment {
    let template = json!({"spec": {"containers": [{"name": "main", "image": image}]}});
    object(
        "web",
        json!({"spec": {"replicas": 2, "selector": {}, "template": template}}),
    )
}

fn seen(what: impl ToString) -> ShopStatus {
    ShopStatus {
        seen: Some(what.to_string()),
        ..Default::default()
    }
}

fn operator(controller: Controller<Shop>) -> Operator {
    Operator::new("shops").crd::<Shop>().controller(controller)
}

fn env(controller: Controller<Shop>) -> UnitEnv {
    UnitEnv::new(operator(controller)).unwrap()
}

async fn staged(
    shop: Arc<Shop>,
    deployments: Owns<Deployment>,
    maps: Owns<ConfigMap>,
    events: Events,
) -> Result<Outcome<ShopStatus>> {
    let options = ApplyOptions::new().replace();
    let applied = deployments
        .apply_with(deployment(&shop.spec.image), options)
        .await?;
    if !deployments.is_ready(&applied) {
        return Ok(Outcome::waiting(seen(0), "its pods"));
    }
    for name in &shop.spec.maps {
        maps.apply(named(name)).await?;
    }
    events.normal("Opened", "for business").await;
    let available = applied.status.and_then(|status| status.available_replicas);
    Ok(Outcome::done(seen(available.unwrap_or(0))).requeue_after(Duration::from_secs(60)))
}

#[tokio::test]
async fn a_reconcile_waits_goes_on_rests_and_prunes() {
    let mut env = env(Controller::typed(staged));
    let first = shop("a", &["one", "two"]);
    let run = env.reconcile(&first).await.unwrap();
    assert_eq!(run.writes(), ["applied Deployment default/web"]);
    assert_eq!(
        (run.waiting_for(), run.requeue_after()),
        (Some("its pods"), None)
    );
    assert_eq!(run.condition("Ready").unwrap().reason, "ChildNotReady");

    env.mark_ready::<Deployment>("web").unwrap();
    let run = env.reconcile(&first).await.unwrap();
    assert_eq!(run.applied::<ConfigMap>().unwrap().len(), 2);
    assert!(run.is_ready() && run.applied::<Deployment>().unwrap().is_empty());
    assert_eq!(run.status().unwrap().seen.as_deref(), Some("2"));
    assert_eq!(run.events()[0].reason, "Opened");
    assert_eq!(run.requeue_after(), Some(Duration::from_secs(60)));
    for _ in 0..20 {
        let run = env.reconcile(&first).await.unwrap();
        assert!(run.writes().is_empty() && run.is_ready(), "{run}");
    }

    let run = env.reconcile(&shop("a", &["two"])).await.unwrap();
    assert_eq!(run.writes(), ["pruned ConfigMap default/one"]);
    assert_eq!(run.pruned::<ConfigMap>().unwrap()[0].name_any(), "one");
    assert_eq!(run.condition("Ready").unwrap().observed_generation, Some(2));

    let run = env.reconcile(&shop("b", &[])).await.unwrap();
    assert_eq!(run.writes(), ["applied Deployment default/web"]);
    assert_eq!(run.waiting_for(), Some("its pods"));
}

#[tokio::test]
async fn it_prints_as_a_snapshot() {
    async fn reconcile(_: Arc<Shop>, maps: Owns<ConfigMap>) -> Result<ShopStatus> {
        maps.apply(object("new", json!({"data": {"uid": "kept"}})))
            .await?;
        Ok(seen("all"))
    }
    let mut env = env(Controller::typed(reconcile));
    let shop = shop("a", &[]);
    env.given_child(&shop, &named::<ConfigMap>("old")).unwrap();
    let expected = "\
events:
- \"Normal Pruned: deleted ConfigMap old, which the reconciler no longer asks for\"
status:
  conditions:
  - message: \"\"
    observedGeneration: 1
    reason: Reconciled
    status: \"True\"
    type: Ready
  seen: all
writes:
- applied ConfigMap default/new:
    apiVersion: v1
    data:
      uid: kept
    kind: ConfigMap
    metadata:
      labels:
        app.kubernetes.io/managed-by: shops
      name: new
      namespace: default
- pruned ConfigMap default/old
";
    assert_eq!(env.reconcile(&shop).await.unwrap().to_string(), expected);
}

#[tokio::test]
async fn a_child_that_somebody_changed_or_deleted_is_put_right_and_a_strangers_is_left() {
    let mut env = env(Controller::typed(staged));
    let shop = shop("a", &[]);
    env.reconcile(&shop).await.unwrap();
    let mut changed = env.get::<Deployment>("web").unwrap();
    changed.spec.as_mut().unwrap().replicas = Some(9);
    env.given(&changed).unwrap();
    let repaired = env
        .reconcile(&shop)
        .await
        .unwrap()
        .applied::<Deployment>()
        .unwrap();
    assert_eq!(repaired[0].spec.as_ref().unwrap().replicas, Some(2));

    env.remove::<Deployment>("web").unwrap();
    let again = env
        .reconcile(&shop)
        .await
        .unwrap()
        .applied::<Deployment>()
        .unwrap();
    assert_ne!(again[0].uid(), repaired[0].uid());

    env.remove::<Deployment>("web").unwrap();
    env.given(&deployment("theirs")).unwrap();
    let run = env.reconcile(&shop).await.unwrap();
    assert_eq!(run.error().unwrap().reason, "NameConflict");
}

#[tokio::test]
async fn a_chosen_call_fails_for_one_run() {
    let mut env = env(Controller::typed(staged));
    for (failure, reason) in [
        (Failure::Forbidden, "Forbidden"),
        (Failure::Invalid, "Invalid"),
        (Failure::Unavailable, "ReconcileError"),
    ] {
        env.fail::<Deployment>(Call::Apply, "web", failure).unwrap();
        let run = env.reconcile(&shop("a", &[])).await.unwrap();
        assert_eq!(run.error().unwrap().reason, reason);
        assert_eq!(run.condition("Ready").unwrap().reason, reason);
        assert!(run.requeue_after().is_some() && run.writes().is_empty());
    }
    assert_eq!(env.reconcile(&shop("a", &[])).await.unwrap().error(), None);

    env.fail::<Deployment>(Call::Apply, "default/web", Failure::Immutable)
        .unwrap();
    let run = env.reconcile(&shop("b", &[])).await.unwrap();
    assert_eq!(run.writes(), ["deleted Deployment default/web"]);
    let run = env.reconcile(&shop("b", &[])).await.unwrap();
    assert_eq!(run.writes(), ["applied Deployment default/web"]);

    env.fail::<Deployment>(Call::Delete, "web", Failure::Forbidden)
        .unwrap();
    let error = env.reconcile(&shop("b", &[])).await.unwrap_err();
    assert!(
        error.to_string().contains("there was no such call"),
        "{error}"
    );
}

#[tokio::test]
async fn other_objects_are_read_edited_scaled_deleted_and_evicted() {
    async fn reconcile(
        _: Arc<Shop>,
        pods: Watches<Pod>,
        evicts: Evicts,
        logs: Logs,
        maps: Edits<ConfigMap>,
        deletes: Deletes<ConfigMap>,
        deployments: Scales<Deployment>,
    ) -> Result<ShopStatus> {
        let mut story = Vec::new();
        for pod in pods.list()? {
            story.push(logs.read(&pod.name_any(), Default::default()).await?);
            story.push(evicts.evict(&pod).await?.to_string());
        }
        if let Some(map) = maps.get("list").await? {
            let label = |map: &mut ConfigMap| drop(map.labels_mut().insert("a".into(), "b".into()));
            maps.edit(&map, label).await?;
            deletes.delete(&map).await?;
        }
        deployments.set_by_name("web", 5).await?;
        Ok(seen(story.join(" ")))
    }
    let selector = [("app", "web")].into_iter().collect();
    let mut env = env(Controller::typed(reconcile).watch_labels::<Pod>(selector));
    for (name, app) in [("a", "web"), ("b", "web"), ("c", "other")] {
        let pod: Pod = object(name, json!({"metadata": {"labels": {"app": app}}}));
        env.given(&pod).unwrap();
        env.set_log(name, name);
    }
    env.given(&named::<ConfigMap>("list")).unwrap();
    env.given(&deployment("a")).unwrap();
    env.fail::<Pod>(Call::Delete, "b", Failure::TooManyRequests)
        .unwrap();

    let run = env.reconcile(&shop("a", &[])).await.unwrap();
    assert_eq!(
        run.status().unwrap().seen.as_deref(),
        Some("a true b false")
    );
    let expected = [
        "evicted Pod default/a",
        "edited ConfigMap default/list",
        "deleted ConfigMap default/list",
        "edited Deployment default/web",
    ];
    assert_eq!(run.writes(), expected);
    assert_eq!(run.edited::<ConfigMap>().unwrap()[0].labels()["a"], "b");
    let scaled = env.get::<Deployment>("web").unwrap();
    assert_eq!(scaled.spec.unwrap().replicas, Some(5));
    assert_eq!(env.list::<Pod>().unwrap().len(), 2);
}

#[tokio::test]
async fn a_cleanup_holds_its_object_until_it_is_done() {
    async fn reconcile(
        _: Arc<Shop>,
        maps: Manages<ConfigMap>,
        secrets: Owns<Secret>,
    ) -> Result<()> {
        maps.in_namespace("far").apply(named("entry")).await?;
        secrets.apply(named("login")).await.map(drop)
    }
    async fn cleanup(_: Arc<Shop>, pods: Reads<Pod>) -> Result<Outcome> {
        Ok(match pods.get("last").await? {
            Some(_) => Outcome::waiting((), "the last pod"),
            None => Outcome::done(()),
        })
    }
    let mut env = env(Controller::typed(reconcile).cleanup(cleanup));
    let shop = shop("a", &[]);
    env.given(&named::<Pod>("last")).unwrap();
    let run = env.reconcile(&shop).await.unwrap();
    assert_eq!(run.object().unwrap().finalizers().len(), 2);

    let run = env.cleanup(&shop).await.unwrap();
    assert!(run.waiting_for().is_some() && run.object().is_some());
    env.remove::<Pod>("last").unwrap();
    let run = env.cleanup(&shop).await.unwrap();
    assert_eq!(run.writes(), ["deleted ConfigMap far/entry"]);
    assert!(run.object().is_none() && env.list::<Secret>().unwrap().is_empty());

    let error = self::env(Controller::typed(staged)).cleanup(&shop).await;
    assert!(error.unwrap_err().to_string().contains("has no cleanup"));
}

#[tokio::test]
async fn a_job_runs_once_and_an_optional_kind_can_be_absent() {
    async fn reconcile(shop: Arc<Shop>, jobs: Option<Owns<Job>>) -> Result<ShopStatus> {
        let Some(jobs) = jobs else {
            return Ok(seen("absent"));
        };
        let job = object("check", json!({"spec": {"template": {}}}));
        Ok(seen(jobs.run_once("Checked", &shop.spec.image, job).await?))
    }
    let mut env = env(Controller::typed(reconcile));
    let mut story = Vec::new();
    for step in 0..4 {
        let run = env.reconcile(&shop("a", &[])).await.unwrap();
        story.extend(run.status().unwrap().seen.clone());
        let jobs = env.list::<Job>().unwrap();
        match step {
            0 => env.mark_ready::<Job>(&jobs[0].name_any()).unwrap(),
            1 => env.remove::<Job>(&jobs[0].name_any()).unwrap(),
            _ => env.uninstall::<Job>(),
        }
    }
    assert_eq!(story, ["false", "true", "true", "absent"]);
}

#[tokio::test]
async fn an_error_or_a_panic_is_reported_without_the_secret() {
    async fn reconcile(
        shop: Arc<Shop>,
        secrets: Follows<Secret>,
        client: kube::Client,
    ) -> Result<()> {
        let data = secrets.get("login").await?.and_then(|secret| secret.data);
        let password = String::from_utf8(data.unwrap_or_default()["password"].0.clone())?;
        if shop.spec.image == "raw" {
            client.apiserver_version().await?;
        }
        Err(Error::terminal(format!("{password} is wrong")).reason("AuthFailed"))
    }
    let mut env = env(Controller::typed(reconcile));
    let run = env.reconcile(&shop("a", &[])).await.unwrap();
    assert_eq!(run.error().unwrap().reason, "Panic");

    let login: Secret = object("login", json!({"stringData": {"password": "hunter2"}}));
    env.given(&login).unwrap();
    let run = env.reconcile(&shop("a", &[])).await.unwrap();
    let error = run.error().unwrap();
    assert_eq!(
        (&*error.reason, &*error.message),
        ("AuthFailed", "[redacted] is wrong")
    );
    assert!(error.is_terminal && run.requeue_after().is_none());
    assert_eq!(run.events()[0].type_, "Warning");

    let run = env.reconcile(&shop("raw", &[])).await.unwrap();
    assert!(run.error().unwrap().message.contains("needs a cluster"));
}

#[tokio::test]
async fn a_generated_password_is_redacted_before_it_is_stored() {
    async fn reconcile(_: Arc<Shop>) -> Result<()> {
        let password = opgen_runtime::random_password()?;
        Err(Error::retry(format!("cannot set {password}")))
    }
    let mut env = env(Controller::typed(reconcile));
    let run = env.reconcile(&shop("a", &[])).await.unwrap();
    assert_eq!(run.error().unwrap().message, "cannot set [redacted]");
}

#[tokio::test]
async fn a_state_comes_from_the_test_a_default_or_a_marked_start_up_function() {
    #[derive(clap::Args)]
    struct Args {
        #[arg(long, default_value = "default")]
        region: String,
    }
    struct Region(String);
    async fn find(args: State<Args>) -> Result<Region> {
        Ok(Region(args.region.clone()))
    }
    async fn reconcile(_: Arc<Shop>, region: State<Region>) -> Result<ShopStatus> {
        Ok(seen(&region.0))
    }
    let with = |task| {
        operator(Controller::typed(reconcile))
            .flags::<Args>()
            .task(task)
    };
    let marked = || with(Task::start_up(find).dry_run_safe());
    for (operator, expected) in [
        (marked(), "default"),
        (
            marked().state(Args {
                region: "flag".into(),
            }),
            "flag",
        ),
        (
            with(Task::start_up(find)).state(Region("given".into())),
            "given",
        ),
        (with(Task::start_up(find)), "add `.dry_run_safe()`"),
    ] {
        let found = match UnitEnv::new(operator)
            .unwrap()
            .reconcile(&shop("a", &[]))
            .await
        {
            Ok(run) => run.status().unwrap().seen.clone().unwrap(),
            Err(error) => error.to_string(),
        };
        assert!(found.contains(expected), "{found}");
    }
}

#[tokio::test]
async fn webhooks_default_and_then_validate() {
    fn default(shop: &mut Shop) {
        shop.spec.maps.push("login".to_owned());
    }
    async fn validate(
        change: Change<Shop>,
        admission: Admission,
        maps: Reads<ConfigMap>,
    ) -> Result<Findings> {
        let mut findings = Findings::default();
        match change {
            Change::Create(shop) if maps.get(&shop.spec.maps[0]).await?.is_none() => {
                findings.error("spec.maps[0]", "does not exist");
            }
            Change::Update { old, .. } => findings.warn(format!("was {}", old.spec.image)),
            Change::Delete(_) if admission.user().username.is_none() => {
                findings.error("metadata", "who is it?");
            }
            _ => {}
        }
        Ok(findings)
    }
    let operator = Operator::new("shops").webhook(Webhook::async_validation(validate));
    let mut env = UnitEnv::new(operator.webhook(Webhook::defaulting(default))).unwrap();
    let old = shop("a", &[]);
    let new = shop("b", &[]);
    let review = env.admit_create(&old).await.unwrap();
    assert_eq!(review.refused_fields, ["spec.maps[0]"]);
    assert_eq!(review.object.unwrap().spec.maps, ["login"]);
    env.given(&named::<ConfigMap>("login")).unwrap();
    assert!(env.admit_create(&old).await.unwrap().is_allowed());
    assert_eq!(
        env.admit_update(&old, &new).await.unwrap().warnings,
        ["was a"]
    );

    assert!(!env.admit_delete(&old).await.unwrap().is_allowed());
    env.set_user(UserInfo {
        username: Some("admin".into()),
        ..Default::default()
    });
    assert!(env.admit_delete(&old).await.unwrap().is_allowed());
    assert!(env.admit_create(&named::<Pod>("a")).await.is_err());
}
