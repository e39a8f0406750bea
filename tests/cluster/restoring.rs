//! Owners that come back from a backup, or leave their children behind.

use serde_json::{Value, json};

use crate::{
    CLUSTER, bench, start_annex,
    support::{operators::*, workshop::uid, *},
};

/// As a backup tool creates it again: with a new uid, no owner references and no status.
fn restored(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|field, _| ["name", "labels", "annotations", "finalizers"].contains(&&**field));
    object.as_object_mut().unwrap().remove("status");
    object
}

#[test]
fn a_job_that_has_expired_does_not_run_again_for_a_restored_owner() {
    let mut bench = bench("runs-once");
    let space = bench.space.clone();
    bench.ask("a", json!({"value": "v1"}));
    let pod = until(|| space.names("pods"), |pods| pods.len() == 1).remove(0);
    space.set_status(&format!("pod/{pod}"), json!({"phase": "Succeeded"}));
    space.wait_ready("task/a");
    until(|| space.names("jobs"), Vec::is_empty);

    bench.kill();
    let backup = space.get("task/a");
    space.run("delete task a");
    space.create_all([restored(backup)]);
    bench.restart();
    let task = space.wait("task/a", |task| !condition(task, "Ready").is_null());
    assert_eq!(condition(&task, "Migrated")["status"], "True");
    let mut created = bench.writes_to("jobs");
    created.retain(|write| write.ends_with("201"));
    assert_eq!(created.len(), 1);
}

#[test]
fn a_restored_owner_adopts_its_managed_children_and_keeps_its_password() {
    let space = CLUSTER.new_space();
    let (_, operator) = start_annex(&space, "manages");
    space.apply(&roster("r", json!({})));
    space.wait_ready("roster/r");
    let backup = ["secret/r", "configmap/r", "roster/r"].map(|object| space.get(object));
    space.run("delete roster r");
    drop(operator);

    space.create_all(backup.clone().map(restored));
    let _operator = start_annex(&space, "manages");
    let owner = space.wait("roster/r", |roster| !condition(roster, "Ready").is_null());
    assert_eq!(condition(&owner, "Ready")["reason"], "Reconciled");
    let password = space.get("secret/r");
    assert_eq!(password["data"], backup[0]["data"]);
    assert_eq!(
        password["metadata"]["labels"]["opgen/owner-uid"],
        uid(&owner)
    );
    space.run("delete roster r");
    assert_eq!(space.names("secrets,configmaps"), [""; 0]);
}

#[test]
fn managed_children_outlive_an_owner_that_is_deleted_with_cascade_orphan() {
    let space = CLUSTER.new_space();
    let _operator = start_annex(&space, "manages");
    space.apply(&roster("r", json!({})));
    space.wait_ready("roster/r");
    let password = space.get("secret/r")["data"].take();
    space.run("delete roster r --cascade=orphan");
    assert_eq!(space.names("secrets,configmaps"), ["r", "r"]);

    space.apply(&roster("r", json!({})));
    space.wait_ready("roster/r");
    assert_eq!(space.get("secret/r")["data"], password);
}

#[test]
fn a_child_that_an_earlier_release_retained_is_not_taken_for_a_restored_one() {
    let bench = bench("manages");
    let space = &bench.space;
    bench.ask(
        "a",
        json!({"target": "data", "value": "precious", "flag": true}),
    );
    space.wait_ready("task/a");
    space.run("delete task a");
    space.run("annotate configmap data opgen/retained-");
    bench.ask("a", json!({"target": "data"}));
    space.wait_reason("task/a", "NameConflict", "data");
}

#[test]
fn a_restored_owner_adopts_children_of_a_kind_that_may_be_retained() {
    let mut bench = bench("manages");
    let space = bench.space.clone();
    bench.ask("a", json!({"target": "data"}));
    space.wait_ready("task/a");
    let backup = ["configmap/data", "task/a"].map(|object| space.get(object));
    space.run("delete task a");
    bench.kill();
    space.create_all(backup.map(restored));
    bench.restart();
    space.wait_ready("task/a");
}
