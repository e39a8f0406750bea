use serde_json::json;

use crate::{
    CLUSTER, start,
    support::{operators::*, *},
};

#[test]
fn cleanup_runs_everything_goes_and_nothing_is_an_error() {
    let (space, _account, operator) = start(&DATABASE, "");
    let component = |name| json!({"name": name, "replicas": 0, "cpu": "0.5", "memory": "0.5Gi"});
    for cascade in ["background", "foreground"] {
        space.apply(&custom(
            "db",
            "Cluster",
            cascade,
            json!({"components": [component("a"), component("b")]}),
        ));
        let ready = space.wait_ready(&format!("cluster/{cascade}"));
        assert_eq!(
            ready["metadata"]["finalizers"],
            json!(["clusters.db.example.com/cleanup"])
        );
        space.run(&format!(
            "delete cluster/{cascade} --cascade={cascade} --timeout=60s"
        ));
        until(|| space.names("components,statefulsets"), Vec::is_empty);
        assert_has(
            operator.log(),
            &[
                &format!("deregistered {cascade}-a"),
                &format!("deregistered {cascade}-b"),
            ],
        );
    }
    assert_lacks(operator.log(), &["ERROR", "WARN"]);
}

#[test]
fn a_named_finalizer_is_honoured_until_cleanup_succeeds() {
    let space = CLUSTER.new_space();
    let mut gadget = custom("lab", "Gadget", "g", json!({}));
    gadget["metadata"]["finalizers"] = json!(["legacy.example.com/finalizer", "example.com/other"]);
    gadget["metadata"]["annotations"] = json!({"hold": "the vault is down"});
    space.create_all([gadget]);
    space.run("delete gadget/g --wait=false");

    let _operator = Account::new(&LAB, &space).run("");
    until(
        || space.events("g"),
        |it| *it == ["Warning ReconcileError: the vault is down"],
    );
    assert_eq!(
        items(&space.get("gadget/g")["metadata"]["finalizers"]).len(),
        2
    );
    let nowhere = Project::empty("no-project").on(&space.kubectl);
    nowhere
        .opgen(&format!("doctor gadget/g -n {}", space.name))
        .failed(&[
            "held by [\"legacy.example.com/finalizer\"",
            "the vault is down",
        ]);
    space.run("annotate gadget/g hold-");
    space.wait("gadget/g", |it| {
        it["metadata"]["finalizers"] == json!(["example.com/other"])
    });
    assert!(space.names("configmaps").is_empty());
}

#[test]
fn no_child_is_recreated_during_foreground_deletion() {
    let (space, account, _operator) = start(&MYAPP, "");
    space.create_all(["web", "marker"].map(|it| myapp(it, json!({"replicas": 0}))));
    space.wait_ready("myapp/web");
    space.wait_ready("myapp/marker");
    space.patch(
        "deployment/web-deployment",
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    let writes = account.settled_writes();
    space.run("delete myapp/web --cascade=foreground --wait=false");
    space.wait_gone("service/web-service");

    // A watch keeps its order, so an answer to this shows that the other deletion has arrived.
    space.run("delete service/marker-service --wait=false");
    space.wait_for("service/marker-service");
    // Two watches have no order. If the Deployment's comes first, the owner is told that it is going.
    let mut later = account.settled_writes().split_off(writes.len());
    later.retain(|it| !it.starts_with("patch myapps/status web "));
    assert_eq!(later, ["patch services marker-service 201"]);
}

#[test]
fn a_late_status_never_reaches_a_new_object_of_the_same_name() {
    let (space, account, operator) = start(&LAB, "");
    space.apply(&trial("t", &[]));
    space.wait_ready("trial/t");
    pause(&space, &operator, "t", &[], &["ratio 0.5"]);
    space.run("delete trial/t");
    space.apply(&trial("t", &["pause-until never"]));
    resume(&space, "t");
    operator.wait_for_log("paused until there is a Secret never");
    until(|| account.writes(), |it| it.len() == 2);
    assert_eq!(
        space.get("trial/t")["status"],
        json!({"observedGeneration": -1, "conditions": []})
    );
    assert_lacks(operator.log(), &["ERROR", "WARN"]);
}

#[test]
fn a_late_apply_brings_nothing_back() {
    let (space, account, operator) = start(&LAB, "");
    let [old, new] = ["old", "new"].map(|it| apply(&config_map("m", it)));
    // The first child is gone from the cache by then; the second was read before it went.
    for (round, (name, before)) in [("t", &[][..]), ("u", &["keep m"])].into_iter().enumerate() {
        space.apply(&trial(name, &[&old]));
        space.wait_ready(&format!("trial/{name}"));
        pause(&space, &operator, name, before, &[&new]);
        space.run(&format!("delete trial/{name}"));
        space.wait_gone("configmap/m");
        wait_for_the_caches(&space, &format!("after-{name}"));
        resume(&space, name);
        let writes = account.settled_writes();
        let creations = writes.iter().filter(|it| it.contains("configmaps m 201"));
        assert_eq!(creations.count(), round + 1, "{writes:#?}");
    }
    assert_lacks(operator.log(), &["ERROR", "WARN"]);
}

/// Returns once the operator has heard of every change so far to Trials and their ConfigMaps.
fn wait_for_the_caches(space: &Space, marker: &str) {
    space.apply(&trial(marker, &[&apply(&config_map(marker, "v"))]));
    space.wait_ready(&format!("trial/{marker}"));
    space.run(&format!("delete configmap/{marker} --wait=false"));
    space.wait_for(&format!("configmap/{marker}"));
}

#[test]
fn deleting_the_namespace_is_no_error() {
    let space = CLUSTER.new_space();
    let account = Account::powerless(&MYAPP, &space);
    account.grant(None, &["role"], |_| true);
    let operator = account.run("");
    space.create_all((0..10).map(|n| myapp(&format!("web-{n}"), json!({"replicas": 0}))));
    space.wait_ready("myapp/web-9");
    space.run(&format!("delete namespace {} --timeout=90s", space.name));
    assert_lacks(operator.log(), &["ERROR", "WARN"]);
}

#[test]
fn an_object_that_does_not_decode_can_be_deleted() {
    let (space, _account, _operator) = start(&LAB, "");
    space.apply(&custom("lab", "Gadget", "g", json!({"address": "banana"})));
    until(
        || space.events("g").concat(),
        |it| it.contains("InvalidObject"),
    );
    space.run("delete gadget/g --timeout=20s");
}

#[test]
fn a_cleanup_that_a_terminating_namespace_blocks_says_so() {
    let space = CLUSTER.new_space();
    let account = Account::powerless(&LAB, &space);
    account.grant(None, &["role"], |_| true);
    let operator = account.run("");
    let mut gadget = custom("lab", "Gadget", "g", json!({}));
    gadget["metadata"]["annotations"] = json!({"backup": "yes"});
    space.apply(&gadget);
    space.wait("gadget/g", |it| it["status"]["phase"] == "Made");
    space.run(&format!("delete namespace {} --wait=false", space.name));
    operator.wait_for_log("is being terminated");
}
