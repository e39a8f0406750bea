//! Whole reconciles on the offline back end, as tables: given these children and this script for the
//! reconciler, expect these writes and this `Ready` condition. What the API server makes of the writes is for
//! the cluster suite.

use std::sync::Arc;

use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, PersistentVolumeClaim, Secret},
    },
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, core::Status};
use opgen_common::json::{list, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Controller, Error, KubeObject, Operator, Outcome, Owns, Reads, Result,
    unit_testing::{AnyKind, Call, OfflineOperator, Record},
};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Shop",
    namespaced,
    status = "ShopStatus"
)]
struct ShopSpec {
    /// What the reconciler and the cleanup do, in order. `follow` has the steps.
    script: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
struct ShopStatus {
    #[serde(default)]
    conditions: Vec<Condition>,
}

async fn follow(
    shop: Arc<Shop>,
    maps: Owns<ConfigMap>,
    deployments: Owns<Deployment>,
    _claims: Owns<PersistentVolumeClaim>,
    secrets: Reads<Secret>,
) -> Result<Outcome<()>> {
    for step in &shop.spec.script {
        let (verb, name) = step.split_once(' ').unwrap_or((step, ""));
        match verb {
            "apply" => drop(maps.apply(named(name)).await?),
            "try-apply" => drop(maps.apply(named(name)).await),
            "change" => {
                let mut map: ConfigMap = named(name);
                map.data = Some([("changed".to_owned(), "yes".to_owned())].into());
                maps.apply(map).await?;
            }
            "get" => drop(maps.get(name)?),
            "delete" => maps.delete(name).await?,
            "deploy" => drop(deployments.apply(named(name)).await?),
            "try-read" => drop(secrets.get(name).await),
            "wait" => return Ok(Outcome::waiting((), name)),
            "fail" => return Err(Error::retry("it broke")),
            "give-up" => return Err(Error::terminal("it cannot be done")),
            _ => panic!("the reconciler was told to"),
        }
    }
    Ok(Outcome::done(()))
}

fn named<K: KubeObject>(name: &str) -> K {
    serde_json::from_value(json!({"metadata": {"name": name}})).unwrap()
}

fn shop(script: &str) -> Value {
    let script = Vec::from_iter(script.split(", ").filter(|step| !step.is_empty()));
    json!({"metadata": {"name": "web"}, "spec": {"script": script}})
}

struct Scene(OfflineOperator);

impl Scene {
    /// The Shop has been reconciled with the script `earlier`.
    async fn after(earlier: &str) -> Self {
        Self::with(Controller::new(follow), earlier).await
    }

    async fn with(controller: Controller<Shop>, earlier: &str) -> Self {
        let operator = Operator::new("shops").crd::<Shop>().controller(controller);
        let mut scene = Self(OfflineOperator::new(operator).unwrap());
        scene.reconcile(earlier).await;
        scene
    }

    fn refuse<K: KubeObject>(&self, call: Call, name: &str) {
        let refusal = Status::failure("no", "Forbidden").with_code(403);
        self.0
            .fail(call, &AnyKind::of::<K>(), name, refusal)
            .unwrap();
    }

    async fn reconcile(&mut self, script: &str) -> Record {
        self.0
            .reconcile(&AnyKind::of::<Shop>(), shop(script), false)
            .await
            .unwrap()
    }

    async fn delete(&mut self, script: &str) -> Record {
        self.0
            .reconcile(&AnyKind::of::<Shop>(), shop(script), true)
            .await
            .unwrap()
    }
}

fn writes(record: &Record) -> String {
    let writes = record.writes.iter();
    let writes =
        writes.map(|(verb, object)| format!("{verb} {}", text(&object["metadata"]["name"])));
    Vec::from_iter(writes).join(", ")
}

/// The status and the reason of the `Ready` condition.
fn ready(record: &Record) -> String {
    let mut conditions = list(&record.object["status"]["conditions"]).iter();
    let ready = conditions
        .find(|condition| condition["type"] == "Ready")
        .unwrap();
    format!("{} {}", text(&ready["status"]), text(&ready["reason"]))
}

#[tokio::test]
async fn a_child_is_written_only_if_it_differs() {
    for (earlier, script, expected) in [
        ("", "apply a", "applied a"),
        ("apply a", "apply a", ""),
        ("apply a", "change a", "applied a"),
        ("apply a", "apply a, apply b", "applied b"),
        ("", "apply a, apply a", "applied a"),
        ("", "delete a", ""),
        ("apply a", "delete a", "deleted a"),
    ] {
        let record = Scene::after(earlier).await.reconcile(script).await;
        assert_eq!(writes(&record), expected, "{script} after {earlier}");
    }
}

#[tokio::test]
async fn a_child_is_pruned_only_by_a_reconcile_that_ends_well_without_asking_for_it() {
    for (script, expected) in [
        ("", "pruned a"),
        ("apply b", "applied b, pruned a"),
        ("get a", ""),
        ("wait something", ""),
        ("fail", ""),
        ("give-up", ""),
        ("panic", ""),
    ] {
        let record = Scene::after("apply a").await.reconcile(script).await;
        assert_eq!(writes(&record), expected, "{script}");
    }
}

#[tokio::test]
async fn the_ready_condition_tells_how_the_reconcile_ended() {
    for (script, expected) in [
        ("apply a", "True Reconciled"),
        ("deploy a", "False ChildNotReady"),
        ("wait something", "False Waiting"),
        ("fail", "False ReconcileError"),
        ("give-up", "False TerminalError"),
        ("panic", "False Panic"),
        ("apply a, change a", "False AppliedTwice"),
    ] {
        let record = Scene::after("").await.reconcile(script).await;
        assert_eq!(ready(&record), expected, "{script}");
    }
}

#[tokio::test]
async fn an_ignored_failure_is_reported_and_only_that_of_a_read_stops_pruning() {
    type Refuse = fn(&Scene);
    let cases: [(Refuse, &str, &str); 2] = [
        (
            |scene| scene.refuse::<Secret>(Call::Get, "key"),
            "try-read key",
            "",
        ),
        (
            |scene| scene.refuse::<ConfigMap>(Call::Apply, "b"),
            "try-apply b",
            "pruned a",
        ),
    ];
    for (refuse, script, expected) in cases {
        let mut scene = Scene::after("apply a").await;
        refuse(&scene);
        let record = scene.reconcile(script).await;
        assert_eq!(writes(&record), expected, "{script}");
        assert_eq!(ready(&record), "False Forbidden", "{script}");
    }
}

#[tokio::test]
async fn a_child_that_cannot_be_pruned_keeps_no_other_from_going() {
    let mut scene = Scene::after("apply a, apply b").await;
    scene.refuse::<ConfigMap>(Call::Delete, "a");
    let record = scene.reconcile("").await;
    assert_eq!(writes(&record), "pruned b");
    assert_eq!(ready(&record), "False Forbidden");
}

#[tokio::test]
async fn a_claim_is_pruned_only_if_the_controller_allows_it() {
    for (controller, expected) in [
        (Controller::new(follow), "edited data"),
        (Controller::new(follow).prune_claims(), "pruned data"),
    ] {
        let mut scene = Scene::with(controller, "").await;
        let owner = (&AnyKind::of::<Shop>(), shop(""));
        let claim = (
            &AnyKind::of::<PersistentVolumeClaim>(),
            json!({"metadata": {"name": "data"}}),
        );
        scene.0.give_child(owner, claim).unwrap();
        assert_eq!(writes(&scene.reconcile("").await), expected);
    }
}

#[tokio::test]
async fn a_deleted_owner_goes_only_when_its_cleanup_is_done_and_knows_its_inputs() {
    for (script, is_read_refused, has_gone) in [
        ("", false, true),
        ("try-read key", false, true),
        ("try-read key", true, false),
        ("wait something", false, false),
        ("fail", false, false),
        ("panic", false, false),
    ] {
        let mut scene = Scene::with(Controller::new(follow).cleanup(follow), "").await;
        if is_read_refused {
            scene.refuse::<Secret>(Call::Get, "key");
        }
        assert_eq!(
            scene.delete(script).await.object.is_null(),
            has_gone,
            "{script}"
        );
    }
}
