//! What an owner says of children that are not ready. `tests/ecosystem/kstatus.rs` has every state.

use serde_json::{Value, json};

use crate::{
    bench,
    support::{children::*, workshop::*, *},
};

#[test]
fn a_pod_is_waited_for_until_it_is_ready() {
    let bench = bench("applies");
    let space = &bench.space;
    space.wait_for("serviceaccount/default");
    bench.ask_for(&[&pod("p")], "");
    space.wait_reason("task/a", "ChildNotReady", "Pod p: it is not scheduled");
    let unschedulable = json!({
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "0/3 nodes are available",
    });
    space.set_status("pod/p", json!({"conditions": [unschedulable]}));
    space.wait_reason("task/a", "ChildNotReady", "0/3 nodes are available");
    start_pod(space, "p");
    space.wait_ready("task/a");
}

#[test]
fn a_replica_set_is_waited_for_until_its_pod_is_available() {
    let bench = bench("applies");
    let space = &bench.space;
    bench.ask_for(&[&workload("ReplicaSet", "w", 1)], "");
    space.wait_reason("task/a", "ChildNotReady", "ReplicaSet w: 0 of 1 pods");
    start_pod(space, &pending_pod(space, "w"));
    space.wait_ready("task/a");
}

#[test]
fn a_deployment_that_lacks_its_account_is_in_progress() {
    let bench = bench("applies");
    let space = &bench.space;
    let mut deployment = workload("Deployment", "w", 1);
    deployment["spec"]["template"]["spec"]["serviceAccountName"] = "late".into();
    bench.ask_for(&[&deployment], "");
    let cause = "serviceaccount \"late\" not found";
    let task = space.wait_reason("task/a", "ChildNotReady", cause);
    assert_eq!(condition(&task, "Reconciling")["status"], "True");
    space.run("create serviceaccount late");
    start_pod(space, &pending_pod(space, "w"));
    space.wait_ready("task/a");
}

#[test]
fn a_deployment_that_misses_its_deadline_fails_with_the_cause() {
    let bench = bench("applies");
    let mut deployment = workload("Deployment", "w", 1);
    deployment["spec"]["template"]["spec"]["serviceAccountName"] = "never".into();
    deployment["spec"]["progressDeadlineSeconds"] = 1.into();
    bench.ask_for(&[&deployment], "");
    bench.space.wait("deployment/w", |deployment| {
        condition(deployment, "Progressing")["reason"] == "ProgressDeadlineExceeded"
    });
    let cause = "serviceaccount \"never\" not found";
    bench.space.wait_reason("task/a", "ChildFailed", cause);
}

#[test]
fn an_on_delete_set_is_not_ready_while_a_pod_is_outdated() {
    let bench = bench("applies");
    let space = &bench.space;
    let mut set = workload("StatefulSet", "db", 1);
    set["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    bench.ask_for(&[&set], "");
    start_pod(space, "db-0");
    space.wait_ready("task/a");

    bench.ask_for(&[&with_image(&set, "second")], "");
    let task = space.wait_reason("task/a", "ChildNotReady", "1 of 1 pods are outdated");
    let message = condition(&task, "Ready")["message"].as_str().unwrap();
    let (_, command) = message.split_once("(kubectl ").unwrap();
    let listed = space.run(&command.replace([')', '\''], ""));
    assert_has(listed, &["db-0"]);
    space.run("delete pod db-0");
    start_pod(space, &pending_pod(space, "db"));
    space.wait_ready("task/a");
}

fn wait_for_image(space: &Space, pod: &str, image: &str) {
    space.wait(&format!("pod/{pod}"), |pod: &Value| {
        pod["spec"]["containers"][0]["image"] == image
    });
}

/// The owner's status and `doctor` both say to delete `pod`, and that is the cure.
#[track_caller]
fn assert_is_cured_by_deleting(bench: &Bench, pod: &str, image: &str) {
    let space = &bench.space;
    let cure = format!("kubectl delete pod {pod}");
    space.wait_reason("task/a", "ChildNotReady", &cure);
    let nowhere = Project::empty("no-project").on(&space.kubectl);
    nowhere
        .opgen(&format!("doctor task/a -n {}", space.name))
        .failed(&["from an earlier template", &cure]);
    space.run(&format!("delete pod {pod}"));
    wait_for_image(space, pod, image);
}

#[test]
fn a_set_that_began_with_a_bad_image_names_the_pod_to_delete() {
    let bench = bench("applies");
    let set = workload("StatefulSet", "db", 3);
    bench.ask_for(&[&with_image(&set, "bad")], "");
    wait_for_image(&bench.space, "db-0", "bad");
    bench.ask_for(&[&with_image(&set, "right")], "");
    assert_is_cured_by_deleting(&bench, "db-0", "right");
}

#[test]
fn a_set_that_was_rolled_back_from_a_bad_image_names_the_pod_to_delete() {
    let bench = bench("applies");
    let space = &bench.space;
    let set = workload("StatefulSet", "db", 3);
    bench.ask_for(&[&set], "");
    for pod in ["db-0", "db-1", "db-2"] {
        start_pod(space, pod);
    }
    space.wait_ready("task/a");
    bench.ask_for(&[&with_image(&set, "bad")], "");
    wait_for_image(space, "db-2", "bad");
    bench.ask_for(&[&set], "");
    assert_is_cured_by_deleting(&bench, "db-2", "first");
}
