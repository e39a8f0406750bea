//! `doctor`, `plan` and `render` say `ok` only on evidence, also of a kind that has no spec and no status.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{local::Kubelet, operators::*, planning::Planner, *},
};

static NOTICES: LazyLock<Built> = LazyLock::new(|| Built::new(notices("notices-operator")));
/// A cluster of their own, as the stand-in kubelet acts on every namespace.
static BOARD: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(&[&NOTICES.project]));

fn notice(name: &str, text: &str) -> Value {
    json!({"apiVersion": "board.example.com/v1", "kind": "Notice", "metadata": {"name": name}, "text": text})
}

fn run(space: &Space, bug: &str) -> Running {
    let account = Account::new(&NOTICES, space);
    let operator = account.launch_with(&space.name, "", &[("BUG", bug)]);
    operator.wait_until_ready();
    operator
}

fn doctor(space: &Space, object: &str) -> Outcome {
    let folder = Project::empty("anywhere").on(&BOARD.admin);
    folder.opgen(&format!("doctor {object} -n {}", space.name))
}

#[test]
fn doctor_calls_an_object_without_conditions_failing_or_unknown_and_never_ready() {
    let space = BOARD.new_space();
    let operator = run(&space, "fails");
    space.apply(&notice("failing", "a"));
    until(|| space.events("failing"), |events| !events.is_empty());
    doctor(&space, "notice/failing").failed(&["not ready", "the printer is out of paper"]);

    drop(operator);
    let _operator = run(&space, "none");
    space.apply(&notice("working", "a"));
    space.wait_for("configmap/working");
    let unknown =
        doctor(&space, "notice/working").failed(&["cannot tell", "has no Ready condition"]);
    assert_has(
        unknown.stdout,
        &[
            "Notice working  exists",
            "not run  object",
            "ok       children",
        ],
    );
}

#[test]
fn doctor_does_not_believe_a_condition_of_an_earlier_generation() {
    let space = BOARD.new_space();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    space.apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "pins.board.example.com"},
        "spec": {
            "group": "board.example.com",
            "scope": "Namespaced",
            "names": {"kind": "Pin", "plural": "pins"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 1});
    let pin = json!({"apiVersion": "board.example.com/v1", "kind": "Pin", "metadata": {"name": "a"}, "status": {"conditions": [ready]}});
    until(
        || space.attempt("create -f -", &pin.to_string()).err(),
        Option::is_none,
    );
    doctor(&space, "pin/a").ok();
    space.patch("pin/a", json!({"spec": {"colour": "red"}}));
    doctor(&space, "pin/a").failed(&["Ready is about generation 1, and it is at 2"]);
}

#[test]
fn doctor_does_not_run_the_checks_of_an_install_that_is_not_there() {
    // The other tests leave failing objects in the shared cluster, which `doctor` would report.
    let cluster = Cluster::start(&[&NOTICES.project]);
    let mut command = NOTICES.project.command(env!("CARGO_BIN_EXE_opgen"));
    command.env("KUBECONFIG", cluster.admin.kubeconfig());
    let table = Outcome::of(command.arg("doctor")).ok().stdout;
    let not_run =
        ["pods", "permissions", "overlap", "webhooks"].map(|check| format!("not run  {check}"));
    assert_has(&table, &not_run.each_ref().map(String::as_str));
    assert_has(&table, &["ok       crds"]);

    let empty = Project::init("no-kinds", "").on(&cluster.admin);
    empty.opgen("doctor").failed(&["cannot tell"]);
}

#[test]
fn a_plan_of_no_object_says_so_and_fails() {
    let space = BOARD.new_space();
    let planner = Planner::in_space(&NOTICES, &space);
    let nothing = ["nothing was planned", "Nothing was planned."];
    planner.run("plan", None).failed(&nothing);
    space.apply(&notice("lunch", "a"));
    assert_eq!(planner.plan("", None).lines(), ["create ConfigMap lunch"]);
    planner
        .run("--watch-selector=team=nobody plan", None)
        .failed(&nothing);

    let plan_on = |cluster: &Cluster, flags: &str| {
        let mut command = NOTICES.project.command(env!("CARGO_BIN_EXE_opgen"));
        command
            .env("KUBECONFIG", cluster.admin.kubeconfig())
            .arg("plan");
        Outcome::of(command.args(flags.split_whitespace())).failed(&nothing)
    };
    plan_on(&BOARD, "-n misspelt").failed(&["in the namespace misspelt"]);
    plan_on(&CLUSTER, "").failed(&["apply its CRD first"]);
}

#[test]
fn a_plan_shows_the_cleanup_of_an_object_that_is_being_deleted() {
    let space = BOARD.new_space();
    let operator = run(&space, "cleans-up");
    let mut held = notice("held", "a");
    held["metadata"]["finalizers"] = json!(["example.com/another"]);
    space.create_all([notice("going", "a"), held]);
    space.wait_for("configmap/going");
    space.wait_for("configmap/held");
    drop(operator);
    space.run("delete notices --all --wait=false");

    let plan = Planner::in_space(&NOTICES, &space)
        .with("BUG", "cleans-up")
        .plan("", None);
    assert_eq!(
        plan.lines(),
        [
            "delete ConfigMap going",
            "delete Notice going",
            "change Notice held"
        ]
    );
    assert_has(plan.paths("Notice").concat(), &["metadata.finalizers"]);
}

#[test]
fn render_shows_both_jobs_of_a_workflow_that_ends_by_pruning_them() {
    let mut command = NOTICES.project.command(env!("CARGO_BIN_EXE_opgen"));
    let rendered = Outcome::of(command.arg("render").env("BUG", "workflow")).ok();
    let mut children = yaml_documents(&rendered.stdout);
    children.retain(|child| child["kind"] == "Job");
    let names = children
        .iter()
        .map(|job| &job["metadata"]["name"].as_str().unwrap()[..5]);
    assert_eq!(Vec::from_iter(names), ["draft", "print"]);
}

#[test]
fn a_claim_that_waits_for_its_first_pod_is_ready_and_one_with_no_class_is_not() {
    let space = BOARD.new_space();
    space.apply(&json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "lazy"},
        "provisioner": "disks.invalid",
        "volumeBindingMode": "WaitForFirstConsumer",
    }));
    let operator = run(&space, "claim");
    space.apply(&notice("classless", "missing"));
    space.apply(&notice("waiting", "lazy"));
    space.wait_for("configmap/waiting");
    doctor(&space, "pvc/waiting").ok();
    doctor(&space, "pvc/classless").failed(&["it is not bound"]);
    assert!(
        space.get("configmap/classless").is_null(),
        "{}",
        operator.log()
    );

    // The stand-in of `opgen dev` leaves that claim waiting too, and gives any other a volume.
    let _kubelet = Kubelet::start(&BOARD.admin).unwrap();
    space.apply(&notice("simulated", "lazy"));
    space.wait_for("configmap/simulated");
    space.wait_for("configmap/classless");
    assert_eq!(space.get("pvc/simulated")["status"]["phase"], "Pending");
}
