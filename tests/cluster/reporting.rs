//! What conditions and Events say, and that the server takes them.

use serde_json::json;

use crate::{
    CLUSTER, start, start_annex,
    support::{operators::*, *},
};

#[test]
fn a_secret_is_redacted_in_the_authors_condition_and_a_name_is_not() {
    let (space, _account, _operator) = start(&LAB, "");
    space.run("create secret generic login --from-literal=key=hunter2 --from-literal=user=shop");
    let gate = apply(&config_map("shop-gate", "closed"));
    space.apply(&trial(
        "t",
        &["peek login", "condition shop signs in with hunter2", &gate],
    ));
    let object = space.wait_reason("trial/t", "ChildNotReady", "");
    let message = |type_| condition(&object, type_)["message"].as_str().unwrap();
    assert_eq!(
        [message("Backed"), message("Ready")],
        [
            "[redacted] signs in with [redacted]",
            "waiting for ConfigMap shop-gate: its gate is closed"
        ]
    );
}

#[test]
fn conditions_fit_the_kinds_own_schema() {
    let space = CLUSTER.new_space();
    let (account, _operator) = start_annex(&space, "strict");
    let long = "the vault has been down for a very long time";
    for (error, status, message) in [
        (json!(long), "False", json!("the vault has bee...")),
        (json!("terminal"), "False", json!("no way")),
        (json!(null), "True", json!(null)),
    ] {
        space.apply(&custom("annex", "Strict", "s", json!({})));
        space.patch("strict/s", json!({"spec": {"error": error}}));
        space.wait("strict/s", |it| {
            let ready = condition(it, "Ready");
            ready["status"] == status && ready["message"] == message
        });
    }
    let writes = account.settled_writes();
    assert_eq!(
        account.writes_after(|| space.run("annotate strict/s poke=1")),
        writes
    );
}

#[test]
fn every_prune_is_an_event() {
    let (space, _account, _operator) = start(&LAB, "");
    let [a, b] = ["a", "b"].map(|it| apply(&config_map(it, "v")));
    for script in [&[&*a, &b][..], &[], &[&a], &[]] {
        space.apply(&trial("t", script));
        space.wait_ready("trial/t");
    }
    let mut events = space.events("t");
    events.sort();
    let event = |name| {
        format!("Normal Pruned: deleted ConfigMap {name}, which the reconciler no longer asks for")
    };
    assert_eq!(events, ["a", "a", "b"].map(event));
}

#[test]
fn a_long_reason_of_an_event_is_clipped() {
    let (space, _account, _operator) = start(&LAB, "");
    space.apply(&trial(
        "t",
        &[&format!("event-named {}", "Long".repeat(40))],
    ));
    space.wait_ready("trial/t");
    assert_eq!(
        space.events("t"),
        [format!("Normal {}: noted", "Long".repeat(32))]
    );
}

#[test]
fn a_workload_that_can_make_no_pod_says_why_or_where_to_look() {
    let (space, _account, _operator) = start(&LAB, "");
    let waits = |kind: &str, name: &str, reason, text| {
        let mut pod =
            json!({"containers": [{"name": "c", "image": "i"}], "serviceAccountName": "none"});
        let mut spec = json!({"selector": {"matchLabels": {"a": kind}}});
        if kind == "Job" {
            (spec, pod["restartPolicy"]) = (json!({}), "Never".into());
        }
        spec["template"] = json!({"metadata": {"labels": {"a": kind}}, "spec": pod});
        let child = json!({"kind": kind, "metadata": {"name": name}, "spec": spec});
        space.apply(&trial("t", &[&apply(&child)]));
        space.wait_reason("trial/t", reason, text);
    };
    waits(
        "StatefulSet",
        &"a".repeat(58),
        "ChildFailed",
        "its name has 58 characters",
    );
    waits(
        "StatefulSet",
        "short",
        "ChildNotReady",
        "kubectl describe statefulset short",
    );
    waits("Job", "once", "ChildNotReady", "kubectl describe job once");
    waits(
        "Deployment",
        "web",
        "ChildNotReady",
        "serviceaccount \"none\" not found",
    );
}

#[test]
fn workloads_of_an_owner_with_a_long_name_are_accepted_and_make_pods() {
    let space = CLUSTER.new_space();
    let _operator = start_annex(&space, "bundle");
    let name = "a".repeat(50);
    space.apply(&custom(
        "annex",
        "Bundle",
        &name,
        json!({"children": ["CronJob", "StatefulSet"]}),
    ));
    crate::status::run_pods(&space, "a=b", 1);
    space.wait_ready(&format!("bundle/{name}"));
}

#[test]
fn a_silent_child_is_waited_for_unless_nothing_writes_its_kinds_status() {
    let space = CLUSTER.new_space();
    let _operator = start_annex(&space, "bundle");
    let bundle = |children| custom("annex", "Bundle", "b", json!({"children": children}));
    space.apply(&bundle(json!(["PodMonitor"])));
    space.wait_ready("bundle/b");
    space.apply(&bundle(json!(["PodMonitor", "Volume"])));
    let text = "waiting for Volume b-component: it has never reported a status";
    space.wait_reason("bundle/b", "ChildNotReady", text);
}

#[test]
fn a_child_can_count_as_ready_until_it_reports() {
    let space = CLUSTER.new_space();
    let variables = [("CONTROLLER", "bundle"), ("SILENT_VOLUMES", "true")];
    let account = Account::new(&ANNEX, &space);
    let _operator = account.launch_with(&space.name, "", &variables);
    space.apply(&custom(
        "annex",
        "Bundle",
        "b",
        json!({"children": ["Volume"]}),
    ));
    space.wait_ready("bundle/b");
    let cold = json!({"type": "Ready", "status": "False", "message": "it is cold"});
    space.set_status("volume/b-component", json!({"conditions": [cold]}));
    space.wait_reason(
        "bundle/b",
        "ChildNotReady",
        "Volume b-component: it is cold",
    );
}
