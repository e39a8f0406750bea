use serde_json::json;

use crate::{
    CLUSTER, start,
    support::{operators::*, *},
};

fn map(name: &str) -> String {
    apply(&config_map(name, "v"))
}

#[test]
fn children_are_pruned_only_after_a_reconcile_that_ran_to_its_end() {
    let (space, _account, _operator) = start(&LAB, "");
    space.apply(&trial("other", &[&map("others")]));
    space.apply(&trial("t", &[&map("a"), &map("b"), &map("c"), &map("d")]));
    let uid = space.wait_ready("trial/t")["metadata"]["uid"].clone();
    let mut unlabelled = config_map("unlabelled", "v");
    unlabelled["metadata"]["ownerReferences"] = json!([{"apiVersion": "lab.example.com/v1", "kind": "Trial", "name": "t", "uid": uid, "controller": true}]);
    let mut unowned = config_map("unowned", "v");
    unowned["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "lab-operator"});
    space.create_all([unlabelled, unowned]);

    for (ending, reason) in [
        ("wait the database", "Waiting"),
        ("fail no luck", "ReconcileError"),
        ("give-up no way", "TerminalError"),
        ("panic oh", "Panic"),
    ] {
        space.apply(&trial("t", &[&map("a"), ending]));
        space.wait_reason("trial/t", reason, "");
        assert_eq!(space.names("configmaps").len(), 7, "{ending}");
    }

    space.apply(&trial(
        "t",
        &[
            &map("a"),
            "keep b",
            "delete c",
            "delete unowned",
            "delete others",
        ],
    ));
    space.wait_ready("trial/t");
    assert_eq!(
        space.names("configmaps"),
        ["a", "b", "others", "unlabelled", "unowned"]
    );
}

#[test]
fn claims_are_pruned_only_on_request() {
    let (space, account, operator) = start(&LAB, "");
    let claim = json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
    }});
    space.apply(&trial("t", &[&apply(&claim)]));
    space.wait_for("pvc/data");
    space.apply(&trial("t", &[]));
    space.wait_ready("trial/t");
    assert!(space.wait_for("pvc/data")["metadata"]["deletionTimestamp"].is_null());

    drop(operator);
    let _operator = account.launch_with(&space.name, "", &[("PRUNE_CLAIMS", "yes")]);
    space.wait_gone("pvc/data");
}

#[test]
fn a_password_is_made_once() {
    let (space, account, operator) = start(&LAB, "");
    space.apply(&trial(
        "t",
        &["password-once first", "password-if-none second"],
    ));
    space.wait_ready("trial/t");
    let passwords =
        || ["secret/first", "secret/second"].map(|it| space.wait_for(it)["data"].clone());
    let made = passwords();

    // Out of the cache, the two look as if they did not exist.
    drop(operator);
    space.run("label secrets first second app.kubernetes.io/managed-by-");
    let _operator = account.run("");
    space.wait("secret/second", |it| !it["metadata"]["labels"].is_null());
    account.writes_after(|| space.run("annotate trial/t poke=1"));
    assert_eq!(passwords(), made);
}

#[test]
fn somebody_elses_object_is_neither_taken_nor_deleted() {
    let (space, _account, _operator) = start(&MYAPP, "");
    space.run("create service clusterip web-service --tcp=99");
    let theirs = space.get("service/web-service");
    space.apply(&myapp("web", json!({"replicas": 0})));
    let stalled = space.wait_reason("myapp/web", "NameConflict", "Service web-service");
    assert_eq!(condition(&stalled, "Stalled")["status"], "True");
    assert_eq!(stalled["status"]["status"], "Failed");
    space.run("delete myapp/web --cascade=foreground");
    assert_eq!(space.get("service/web-service"), theirs);

    space.apply(&myapp("web", json!({"replicas": 0})));
    space.wait_reason("myapp/web", "NameConflict", "");
    space.run("delete service/web-service");
    space.wait_ready("myapp/web");
}

#[test]
fn two_owners_do_not_steal_one_child() {
    let (space, _account, _operator) = start(&LAB, "");
    space.apply(&trial("first", &[&map("shared")]));
    space.wait_ready("trial/first");
    space.apply(&trial("second", &[&apply(&config_map("shared", "other"))]));
    space.wait_reason("trial/second", "NameConflict", "belongs to Trial first");
    assert_eq!(space.get("configmap/shared")["data"]["key"], "v");
}

#[test]
fn the_children_of_an_earlier_operator_and_our_own_orphans_are_adopted() {
    let space = CLUSTER.new_space();
    space.apply(&trial("t", &[&map("old")]));
    let owner = space.get("trial/t")["metadata"]["uid"].clone();
    let mut old = config_map("old", "from Go");
    old["metadata"]["ownerReferences"] = json!([{"apiVersion": "lab.example.com/v1", "kind": "Trial", "name": "t", "uid": owner, "controller": true}]);
    space.create_all([old]);
    let uid = space.get("configmap/old")["metadata"]["uid"].clone();

    let _operator = Account::new(&LAB, &space).run("");
    space.wait_ready("trial/t");
    let adopted = space.get("configmap/old");
    assert_eq!(
        (&adopted["metadata"]["uid"], &adopted["data"]["key"]),
        (&uid, &json!("v"))
    );

    space.run("delete trial/t --cascade=orphan");
    space.apply(&trial("t", &[&map("old")]));
    let owner = space.wait_ready("trial/t")["metadata"]["uid"].clone();
    let metadata = &space.get("configmap/old")["metadata"];
    assert_eq!(
        [&metadata["uid"], &metadata["ownerReferences"][0]["uid"]],
        [&uid, &owner]
    );
}

#[test]
fn a_child_outside_the_owners_namespace_is_refused() {
    let (space, _account, _operator) = start(&LAB, "");
    let mut elsewhere = config_map("elsewhere", "v");
    elsewhere["metadata"]["namespace"] = "default".into();
    space.apply(&trial("t", &[&apply(&elsewhere)]));
    space.wait_reason(
        "trial/t",
        "OutOfScope",
        "cannot own ConfigMap default/elsewhere",
    );
}

#[test]
fn names_that_a_service_or_a_label_cannot_have_still_work() {
    let (space, _account, _operator) = start(&MYAPP, "");
    let long = "a".repeat(60);
    let names = [
        "my.app",
        "my-app",
        "9lives",
        &long,
        &format!("{long}b"),
        &"z".repeat(253),
    ];
    space.create_all(names.map(|name| myapp(name, json!({"replicas": 0}))));
    for name in names {
        space.wait_ready(&format!("myapp/{name}"));
    }
    // These are stored in users' clusters, so they may never change.
    let services = space.names("services");
    assert_eq!(services.len(), names.len());
    assert_has(
        services.join(" "),
        &[
            "my-app-service ",
            "my-app-service-582a27ce",
            "x9lives-service-6ea93df2",
        ],
    );
}

#[test]
fn a_watched_object_triggers_only_those_that_read_it() {
    let (space, _account, operator) = start(&LAB, "");
    space.create_all([
        trial("reader", &["watch settings"]),
        trial("counter", &["count set"]),
        trial("idle", &[]),
    ]);
    space.wait_ready("trial/idle");
    space.wait("trial/counter", |it| it["status"]["seen"] == "0");
    for value in ["one", "two"] {
        space.apply(&config_map("settings", value));
        space.wait("trial/reader", |it| it["status"]["seen"] == value);
    }
    space.wait("trial/counter", |it| it["status"]["seen"] == "1");
    space.run("delete configmap/settings");
    space.wait("trial/reader", |it| it["status"]["seen"].is_null());
    assert_eq!(operator.log().matches("running idle").count(), 1);
}

#[test]
fn a_child_that_was_read_elsewhere_or_failed_to_apply_is_not_pruned() {
    let (space, _account, _operator) = start(&LAB, "");
    space.apply(&trial(
        "t",
        &["stamp read", &map("watched"), &map("refused")],
    ));
    space.wait_ready("trial/t");
    let mut invalid = config_map("refused", "v");
    invalid["data"] = json!({"not a key": "v"});
    space.apply(&trial(
        "t",
        &["peek read", "watch watched", &format!("try {invalid}")],
    ));
    space.wait_reason("trial/t", "Invalid", "cannot apply ConfigMap refused");
    assert_eq!(
        space.names("secrets,configmaps"),
        ["read", "refused", "watched"]
    );
}
