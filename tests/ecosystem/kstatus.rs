//! The runtime's judgement of real children, beside that of kstatus.
//!
//! Each state names both verdicts, so every difference between the two is written down here.
//! docs/readiness.md lists the same ones.

use std::sync::LazyLock;

use opgen_common::readiness::{self, Verdict};
use serde_json::{Value, json};

use crate::{
    judge,
    support::{
        children::*,
        workshop::{pod, provide_storage},
        *,
    },
};

/// What kstatus says, and what the runtime says.
type Verdicts = [&'static str; 2];

const BOTH_READY: Verdicts = ["Current", "Ready"];
const BOTH_WAIT: Verdicts = ["InProgress", "Pending"];
const BOTH_FAIL: Verdicts = ["Failed", "Failed"];
const ONLY_WE_WAIT: Verdicts = ["Current", "Pending"];
const WE_FAIL_WHAT_IS_CURRENT: Verdicts = ["Current", "Failed"];
const WE_FAIL_WHAT_IS_IN_PROGRESS: Verdicts = ["InProgress", "Failed"];
const WE_WAIT_FOR_WHAT_HAS_FAILED: Verdicts = ["Failed", "Pending"];

/// These tests need none of other projects' CRDs.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(&[]));

fn new_space() -> Space {
    let space = CLUSTER.new_space();
    space.wait_for("serviceaccount/default");
    space
}

#[track_caller]
fn assert_verdicts(object: &Value, expected: Verdicts) {
    let version = object["apiVersion"].as_str().unwrap();
    let group = version.split_once('/').map_or("", |(group, _)| group);
    let ours = match readiness::judge(group, object["kind"].as_str().unwrap(), true, object) {
        Verdict::Ready => "Ready",
        Verdict::Failed(_) => "Failed",
        _ => "Pending",
    };
    let theirs = judge(&["kstatus"], &object.to_string());
    assert_eq!([&*theirs, ours], expected, "{object:#}");
}

/// Judges the server's answer to an apply, which no controller has seen yet.
#[track_caller]
fn assert_when_applied(space: &Space, object: &Value, expected: Verdicts) {
    let apply = "apply --server-side --force-conflicts -o json -f -";
    let applied = space.pipe(apply, &object.to_string());
    assert_verdicts(&applied.parse().unwrap(), expected);
}

/// Judges `object` once its controller has seen its spec, and its status has these values. A count
/// that is left out is 0.
#[track_caller]
fn assert_at(space: &Space, object: &str, status: Value, expected: Verdicts) {
    let found = space.wait(object, |found| {
        let mut fields = status.as_object().unwrap().iter();
        let observed = &found["status"]["observedGeneration"];
        (observed.is_null() || *observed == found["metadata"]["generation"])
            && fields.all(|(name, value)| {
                let stored = &found["status"][name];
                stored == value || stored.is_null() && value == 0
            })
    });
    assert_verdicts(&found, expected);
}

#[track_caller]
fn assert_at_reason(space: &Space, object: &str, [type_, reason]: [&str; 2], expected: Verdicts) {
    let found = space.wait(object, |found| condition(found, type_)["reason"] == reason);
    assert_verdicts(&found, expected);
}

#[test]
fn a_deployment_through_a_rollout_and_a_pause() {
    let (space, name) = (new_space(), "deployment/w");
    let deployment = workload("Deployment", "w", 1);
    assert_when_applied(&space, &deployment, BOTH_WAIT);
    assert_at(&space, name, json!({"replicas": 1}), BOTH_WAIT);
    start_pod(&space, &pending_pod(&space, "w"));
    let done = ["Progressing", "NewReplicaSetAvailable"];
    assert_at_reason(&space, name, done, BOTH_READY);

    assert_when_applied(&space, &with_image(&deployment, "second"), BOTH_WAIT);
    assert_at(&space, name, json!({"replicas": 2}), BOTH_WAIT);
    start_pod(&space, &pending_pod(&space, "w"));
    assert_at_reason(&space, name, done, BOTH_READY);

    space.run("rollout pause deployment/w");
    assert_at_reason(&space, name, ["Progressing", "DeploymentPaused"], BOTH_WAIT);
    space.run("rollout resume deployment/w");
    space.run("scale deployment/w --replicas=0");
    assert_at_reason(&space, name, done, BOTH_READY);
}

#[test]
fn a_deployment_whose_pods_are_refused() {
    let (space, name) = (new_space(), "deployment/w");
    let mut deployment = workload("Deployment", "w", 1);
    deployment["spec"]["template"]["spec"]["serviceAccountName"] = "none".into();
    space.apply(&deployment);
    assert_at_reason(&space, name, ["ReplicaFailure", "FailedCreate"], BOTH_WAIT);
    space.patch(name, json!({"spec": {"progressDeadlineSeconds": 1}}));
    let late = ["Progressing", "ProgressDeadlineExceeded"];
    assert_at_reason(&space, name, late, BOTH_FAIL);
}

#[test]
fn a_replica_set() {
    let (space, name) = (new_space(), "replicaset/w");
    assert_when_applied(&space, &workload("ReplicaSet", "w", 1), BOTH_WAIT);
    assert_at(&space, name, json!({"replicas": 1}), BOTH_WAIT);
    start_pod(&space, &pending_pod(&space, "w"));
    assert_at(&space, name, json!({"availableReplicas": 1}), BOTH_READY);
    let labels = json!({"metadata": {"labels": {"new": "label"}}});
    space.patch(name, json!({"spec": {"template": labels}}));
    assert_at(&space, name, json!({"fullyLabeledReplicas": 0}), BOTH_WAIT);
}

#[test]
fn a_replication_controller() {
    let (space, name) = (new_space(), "replicationcontroller/w");
    space.apply(&workload("ReplicationController", "w", 1));
    assert_at(&space, name, json!({"replicas": 1}), ONLY_WE_WAIT);
    start_pod(&space, &pending_pod(&space, "w"));
    assert_at(&space, name, json!({"availableReplicas": 1}), BOTH_READY);
}

#[test]
fn a_workload_of_no_replicas_that_nothing_has_seen() {
    let space = new_space();
    assert_when_applied(&space, &workload("Deployment", "d", 0), BOTH_WAIT);
    assert_when_applied(&space, &workload("ReplicaSet", "r", 0), ONLY_WE_WAIT);
    assert_when_applied(&space, &workload("StatefulSet", "s", 0), ONLY_WE_WAIT);
}

#[test]
fn a_stateful_set_through_a_partitioned_rollout() {
    let (space, name) = (new_space(), "statefulset/w");
    let mut set = workload("StatefulSet", "w", 2);
    assert_when_applied(&space, &set, BOTH_WAIT);
    start_pod(&space, "w-0");
    assert_at(&space, name, json!({"availableReplicas": 1}), BOTH_WAIT);
    start_pod(&space, "w-1");
    assert_at(&space, name, json!({"availableReplicas": 2}), BOTH_READY);

    set["spec"]["updateStrategy"] = json!({"rollingUpdate": {"partition": 1}});
    assert_when_applied(&space, &with_image(&set, "second"), BOTH_WAIT);
    let pod = pending_pod(&space, "w");
    assert_at(&space, name, json!({"updatedReplicas": 1}), BOTH_WAIT);
    start_pod(&space, &pod);
    assert_at(&space, name, json!({"availableReplicas": 2}), BOTH_READY);
}

#[test]
fn a_stateful_set_that_updates_on_delete() {
    let (space, name) = (new_space(), "statefulset/w");
    let mut set = workload("StatefulSet", "w", 1);
    set["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    space.apply(&set);
    assert_at(&space, name, json!({"replicas": 1}), ONLY_WE_WAIT);
    start_pod(&space, "w-0");
    assert_at(&space, name, json!({"availableReplicas": 1}), BOTH_READY);
    space.apply(&with_image(&set, "second"));
    assert_at(&space, name, json!({"updatedReplicas": 0}), ONLY_WE_WAIT);
}

#[test]
fn a_stateful_set_whose_pod_is_ready_but_not_yet_available() {
    let space = new_space();
    let mut set = workload("StatefulSet", "w", 1);
    set["spec"]["minReadySeconds"] = 2_000_000_000.into();
    space.apply(&set);
    start_pod(&space, "w-0");
    let ready = json!({"readyReplicas": 1});
    assert_at(&space, "statefulset/w", ready, ONLY_WE_WAIT);
}

#[test]
fn a_stateful_set_whose_name_is_too_long() {
    let (space, name) = (new_space(), "a".repeat(58));
    space.apply(&workload("StatefulSet", &name, 1));
    let (name, seen) = (
        format!("statefulset/{name}"),
        json!({"observedGeneration": 1}),
    );
    assert_at(&space, &name, seen, WE_FAIL_WHAT_IS_IN_PROGRESS);
}

#[test]
fn a_daemon_set_that_updates_on_delete() {
    let (space, name) = (new_space(), "daemonset/w");
    space.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": space.name}}));
    let mut set = workload("DaemonSet", "w", 0);
    set["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    set["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    assert_when_applied(&space, &set, BOTH_WAIT);
    let scheduled = json!({"currentNumberScheduled": 1});
    assert_at(&space, name, scheduled, BOTH_WAIT);
    start_pod(&space, &pending_pod(&space, "w"));
    assert_at(&space, name, json!({"numberAvailable": 1}), BOTH_READY);
    space.apply(&with_image(&set, "second"));
    let outdated = json!({"updatedNumberScheduled": 0});
    assert_at(&space, name, outdated, BOTH_WAIT);
}

#[test]
fn a_job() {
    let space = new_space();
    for (name, phase, type_, expected) in [
        ("good", "Succeeded", "Complete", BOTH_READY),
        ("bad", "Failed", "Failed", BOTH_FAIL),
    ] {
        let mut job = workload("Job", name, 0);
        job["spec"]["backoffLimit"] = 0.into();
        assert_when_applied(&space, &job, BOTH_WAIT);
        let (job, pod) = (format!("job/{name}"), pending_pod(&space, name));
        assert_at(&space, &job, json!({"active": 1}), ONLY_WE_WAIT);
        space.set_status(&format!("pod/{pod}"), json!({"phase": phase}));
        let ended = space.wait(&job, |job| condition(job, type_)["status"] == "True");
        assert_verdicts(&ended, expected);
    }
}

#[test]
fn a_pod() {
    let space = new_space();
    let running = |is_ready: &str, state: Value| {
        let container = json!({"name": "main", "state": state});
        let ready = json!({"type": "Ready", "status": is_ready});
        json!({"phase": "Running", "conditions": [ready], "containerStatuses": [container]})
    };
    let crashing = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let states = [
        (json!({"phase": "Pending"}), BOTH_WAIT),
        (running("False", json!({"running": {}})), BOTH_WAIT),
        (running("True", json!({"running": {}})), BOTH_READY),
        (running("False", crashing), WE_WAIT_FOR_WHAT_HAS_FAILED),
        (json!({"phase": "Succeeded"}), BOTH_READY),
        (json!({"phase": "Failed"}), WE_FAIL_WHAT_IS_CURRENT),
    ];
    for (index, (status, expected)) in states.into_iter().enumerate() {
        assert_when_applied(&space, &pod(&format!("p{index}")), BOTH_WAIT);
        space.set_status(&format!("pod/p{index}"), status);
        assert_verdicts(&space.get(&format!("pod/p{index}")), expected);
    }
}

#[test]
fn a_pod_that_stays_unschedulable() {
    let space = new_space();
    space.apply(&pod("p"));
    let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    space.set_status("pod/p", json!({"conditions": [refused]}));
    let pod = space.get("pod/p");
    // kstatus gives it 15 seconds.
    polling(
        seconds(1),
        PATIENCE,
        || judge(&["kstatus"], &pod.to_string()),
        |verdict| verdict != "InProgress",
    );
    assert_verdicts(&pod, WE_WAIT_FOR_WHAT_HAS_FAILED);
}

#[test]
fn a_claim() {
    let (space, name) = (new_space(), "pvc/data");
    provide_storage(&space, 1, false);
    assert_when_applied(&space, &claim("data", &space.name, "1Gi"), BOTH_WAIT);
    assert_at(&space, name, json!({"phase": "Bound"}), BOTH_READY);
    let volume = format!("pv/{}-0", space.name);
    space.run(&format!("delete {volume} --wait=false"));
    space.patch(&volume, json!({"metadata": {"finalizers": null}}));
    let lost = json!({"phase": "Lost"});
    assert_at(&space, name, lost, WE_FAIL_WHAT_IS_IN_PROGRESS);
}

#[test]
fn a_service() {
    let space = new_space();
    let mut service = object("Service", "s", json!({"ports": [{"port": 80}]}));
    assert_when_applied(&space, &service, BOTH_READY);
    service["spec"]["type"] = "LoadBalancer".into();
    assert_when_applied(&space, &service, ONLY_WE_WAIT);
    let address = json!({"loadBalancer": {"ingress": [{"hostname": "example.com"}]}});
    space.set_status("service/s", address);
    assert_verdicts(&space.get("service/s"), BOTH_READY);
}

fn crd(group: &str, plural: &str, kind: &str) -> Value {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "schema": {"openAPIV3Schema": anything},
        "subresources": {"status": {}},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind}, "versions": [version]},
    })
}

#[test]
fn a_crd() {
    let space = new_space();
    assert_when_applied(&space, &crd("example.com", "firsts", "Twin"), BOTH_WAIT);
    let established = ["Established", "InitialNamesAccepted"];
    assert_at_reason(&space, "crd/firsts.example.com", established, BOTH_READY);
    space.apply(&crd("example.com", "seconds", "Twin"));
    let refused = ["Established", "NotAccepted"];
    assert_at_reason(&space, "crd/seconds.example.com", refused, BOTH_FAIL);
}

#[test]
fn a_custom_kind_and_one_that_is_only_configuration() {
    let space = new_space();
    let holding = |type_, state| json!({"conditions": [{"type": type_, "status": state}]});
    for (group, when_silent) in [
        ("example.com", ONLY_WE_WAIT),
        ("monitoring.coreos.com", BOTH_READY),
    ] {
        space.apply(&crd(group, "probes", "Probe"));
        space.wait(&format!("crd/probes.{group}"), |crd| {
            condition(crd, "Established")["status"] == "True"
        });
        let states = [
            (json!({"observedGeneration": 0}), BOTH_WAIT),
            (json!({"observedGeneration": 1}), BOTH_READY),
            // A restored object starts its generations again, but may have its old status.
            (json!({"observedGeneration": 7}), BOTH_WAIT),
            (holding("Ready", "True"), BOTH_READY),
            (holding("Ready", "False"), BOTH_WAIT),
            (holding("Ready", "Unknown"), BOTH_WAIT),
            (holding("Reconciling", "True"), BOTH_WAIT),
            (holding("Stalled", "True"), BOTH_FAIL),
            (holding("Available", "False"), ONLY_WE_WAIT),
        ];
        for (index, (status, expected)) in states.into_iter().enumerate() {
            let metadata = json!({"name": format!("p{index}")});
            let probe =
                json!({"apiVersion": format!("{group}/v1"), "kind": "Probe", "metadata": metadata});
            assert_when_applied(&space, &probe, when_silent);
            let name = format!("probes.{group}/p{index}");
            space.set_status(&name, status);
            assert_verdicts(&space.get(&name), expected);
        }
    }
}

#[test]
fn the_standard_conditions_count_on_a_built_in_kind_too() {
    let space = new_space();
    space.apply(&object("Service", "s", json!({"ports": [{"port": 80}]})));
    for (type_, expected) in [("Reconciling", BOTH_WAIT), ("Stalled", BOTH_FAIL)] {
        let since = "2020-01-01T00:00:00Z";
        let condition = json!({"type": type_, "status": "True", "reason": "Test", "message": "", "lastTransitionTime": since});
        space.set_status("service/s", json!({"conditions": [condition]}));
        assert_verdicts(&space.get("service/s"), expected);
    }
}
