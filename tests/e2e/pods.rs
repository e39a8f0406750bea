//! What a reconciler does to pods that run. The operator is a process here, under its generated role.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    CLUSTER, is_ready,
    support::{workshop::*, *},
};

fn bench(controller: &'static str) -> Bench {
    let crds = WORKSHOP.project.root.join("config/crd/bases");
    CLUSTER.admin.install_crds(&crds).unwrap();
    let space = CLUSTER.new_space();
    space.wait_for("serviceaccount/default");
    Bench::start(space, controller)
}

fn run_pod(space: &Space, pod: &Value) {
    space.apply(pod);
    space.wait("pod/p", is_ready);
}

/// The uids of the pods, once there are `count` and all are ready.
fn ready_pods(space: &Space, count: usize) -> BTreeSet<String> {
    let pods = until(
        || space.list("pods"),
        |it| it.len() == count && it.iter().all(is_ready),
    );
    pods.iter().map(uid).collect()
}

#[test]
fn a_command_runs_in_a_container() {
    let bench = bench("exec");
    run_pod(&bench.space, &pod("p"));
    let ask = |input: &str, arguments: &[&str]| {
        let command = [&["/bin/busybox"], arguments].concat();
        bench.ask(
            "a",
            json!({"target": "p", "value": input, "command": command}),
        );
    };
    ask("", &["echo", "$HOME; a & b"]);
    bench.wait_seen("a", "$HOME; a & b\n");
    ask(
        "input",
        &["sh", "-c", "/bin/busybox cat; echo why >&2; exit 3"],
    );
    bench.wait_seen("a", "3|input|why\n");
    ask(&"x".repeat(300_000), &["wc", "-c"]);
    bench.wait_seen("a", "0|300000\n|");
    ask("", &["ls", "/nowhere"]);
    let failed = bench
        .space
        .wait_reason("task/a", "ReconcileError", "/p exited with 1");
    assert_lacks(failed["status"].to_string(), &["/nowhere"]);
    ask("", &["yes"]);
    bench
        .space
        .wait_reason("task/a", "ReconcileError", "more than 8 MiB");
}

#[test]
fn a_log_is_read() {
    let bench = bench("logs");
    let mut pod = pod("p");
    let script = "echo started; /bin/busybox sleep 1000";
    pod["spec"]["containers"][0]["command"] = json!(["/bin/busybox", "sh", "-c", script]);
    run_pod(&bench.space, &pod);
    until(|| bench.space.run("logs p"), |it| !it.is_empty());
    bench.ask("a", json!({"target": "p"}));
    bench.wait_seen("a", "started\n");
}

#[test]
fn an_eviction_waits_for_the_disruption_budget() {
    let bench = bench("evicts");
    let space = &bench.space;
    run_pod(space, &pod("p"));
    space.run("create poddisruptionbudget budget --selector=app=p --min-available=1");
    space.wait("pdb/budget", |it| it["status"]["currentHealthy"] == 1);
    bench.ask("a", json!({"target": "p"}));
    space.wait_reason("task/a", "Waiting", "the disruption budget");
    assert!(is_ready(&space.get("pod/p")));
    space.patch("pdb/budget", json!({"spec": {"minAvailable": 0}}));
    space.wait_ready("task/a");
    space.wait_gone("pod/p");
}

#[test]
fn an_autoscaler_gets_the_replicas_and_gives_them_back_with_no_dip() {
    let bench = bench("deploys");
    let space = &bench.space;
    bench.ask("a", json!({"target": "x", "number": 2}));
    let first = ready_pods(space, 2);
    bench.ask("a", json!({"target": "x", "number": 1, "flag": true}));
    space.wait_ready("task/a");
    // It enforces its minimum without any metrics.
    space.run("autoscale deployment/a --min=4 --max=5");
    let scaled = ready_pods(space, 4);
    assert!(first.is_subset(&scaled));
    bench.ask("a", json!({"target": "x", "number": 2, "flag": true}));
    space.wait_ready("task/a");

    space.run("delete hpa a");
    bench.ask("a", json!({"target": "x", "number": 5}));
    assert!(scaled.is_subset(&ready_pods(space, 5)));
    space.wait_ready("task/a");
    assert_lacks(space.events("a").concat(), &["Scaled down"]);
    space.run("delete task a");
}

#[test]
fn a_stateful_set_is_replaced_under_its_running_pods() {
    let bench = bench("grows");
    let space = &bench.space;
    provide_storage(space, 2, true);
    let set_after = |service: &str, size: &str, action: &str| {
        bench.ask(
            "a",
            json!({"target": service, "value": size, "number": 2, "action": action}),
        );
        space.wait_ready("task/a");
        (uid(&space.get("statefulset/a")), ready_pods(space, 2))
    };
    let first = set_after("old", "1Gi", "");
    let grown = set_after("old", "2Gi", "");
    for claim in space.list("pvc") {
        assert_eq!(claim["spec"]["resources"]["requests"]["storage"], "2Gi");
    }
    let renamed = set_after("new", "2Gi", "keep-pods");
    assert!(first.0 != grown.0 && grown.0 != renamed.0);
    assert_eq!([&grown.1, &renamed.1], [&first.1; 2]);

    let replaced = set_after("newer", "2Gi", "replace");
    assert!(replaced.1.is_disjoint(&first.1));
    assert_eq!(space.names("pvc"), ["data-a-0", "data-a-1"]);
    space.run("delete task a");
}
