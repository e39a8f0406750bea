//! Children without an owner reference, and those that are never pruned.

use serde_json::json;

use crate::{
    CLUSTER, bench,
    support::{
        local::faults::{Fault, Traffic, Verb},
        operators::config_map,
        workshop::*,
        *,
    },
};

#[test]
fn a_child_in_another_namespace_is_repaired_pruned_and_deleted_with_its_owner() {
    let [home, away] = [(); 2].map(|()| CLUSTER.new_space());
    let bench = Bench::watching(home.clone(), "manages", &[&home.name, &away.name]);
    let spec = |target| json!({"target": target, "value": "wanted", "namespace": away.name});
    bench.ask("a", spec("first"));
    let owner = home.wait_ready("task/a");
    assert_eq!(
        owner["metadata"]["finalizers"],
        json!(["managed.opgen/workshop-operator"])
    );
    let child = away.get("configmap/first");
    assert!(child["metadata"]["ownerReferences"].is_null());
    assert_eq!(child["metadata"]["labels"]["opgen/owner-uid"], uid(&owner));
    assert_eq!(
        bench.account.writes()[..2],
        ["patch tasks a 200", "patch configmaps first 201"]
    );
    bench.assert_settled("a");

    away.patch("configmap/first", json!({"data": {"key": "drifted"}}));
    away.wait("configmap/first", |it| it["data"]["key"] == "wanted");
    away.run("delete configmap first");
    away.wait_for("configmap/first");

    bench.ask("a", spec("second"));
    home.wait_ready("task/a");
    assert_eq!(away.names("configmaps"), ["second"]);
    until(|| home.events("a").concat(), |it| it.contains("Pruned"));

    home.run("delete task a");
    assert_eq!(away.names("configmaps"), [""; 0]);
}

#[test]
fn a_cluster_scoped_child_goes_with_an_owner_that_was_deleted_while_the_operator_was_down() {
    let mut bench = bench("manages-cluster");
    let class = format!("ingressclass/{}", bench.space.name);
    bench.ask("a", json!({"target": bench.space.name}));
    bench.space.wait_ready("task/a");
    bench.kill();
    bench.space.run("delete task a --wait=false");
    assert!(!bench.space.get(&class).is_null());
    bench.restart();
    bench.space.wait_gone("task/a");
    assert!(bench.space.get(&class).is_null());
}

#[test]
fn another_owners_child_is_a_conflict_whether_retained_or_not() {
    let bench = bench("manages");
    let space = &bench.space;
    bench.ask(
        "a",
        json!({"target": "data", "value": "precious", "flag": true}),
    );
    space.wait_ready("task/a");
    let claim = |name: &str| {
        let child = space.get("configmap/data");
        assert_eq!(child["data"]["key"], "precious");
        for action in ["manage", "own"] {
            bench.ask(name, json!({"target": "data", "action": action}));
            space.wait_reason(&format!("task/{name}"), "NameConflict", "data");
        }
        space.run(&format!("delete task {name}"));
        assert_eq!(space.get("configmap/data"), child);
    };
    claim("b");
    space.run("delete task a");
    claim("b");
    claim("a");

    space.run("annotate configmap data opgen/owner-");
    bench.ask("b", json!({"target": "data", "value": "taken"}));
    let owner = space.wait_ready("task/b");
    assert_eq!(
        space.get("configmap/data")["metadata"]["labels"]["opgen/owner-uid"],
        uid(&owner)
    );
}

#[test]
fn an_owned_child_or_a_strangers_object_is_not_taken_to_be_managed() {
    let bench = bench("manages");
    bench.space.apply(&config_map("theirs", "x"));
    bench.ask("a", json!({"target": "owned", "action": "own"}));
    bench.space.wait_ready("task/a");
    for target in ["theirs", "owned"] {
        bench.ask("b", json!({"target": target}));
        bench.space.wait_reason("task/b", "NameConflict", target);
    }
    bench.space.run("delete task b");
    assert_eq!(bench.space.names("configmaps"), ["owned", "theirs"]);
}

#[test]
fn a_child_can_change_between_owned_and_managed() {
    let bench = bench("manages");
    for (target, how) in [("applied", ""), ("generated", "-once")] {
        let mut uids = Vec::new();
        for (action, is_owned) in [("own", true), ("manage", false), ("own", true)] {
            bench.ask(
                "a",
                json!({"target": target, "action": format!("{action}{how}")}),
            );
            bench.space.wait_ready("task/a");
            let child = bench.space.get(&format!("configmap/{target}"));
            assert_eq!(
                child["metadata"]["ownerReferences"].is_array(),
                is_owned,
                "{child}"
            );
            assert_eq!(
                child["metadata"]["annotations"]["opgen/owner"].is_null(),
                is_owned
            );
            uids.push(uid(&child));
        }
        assert!(uids.iter().all(|it| *it == uids[0]));
    }
}

#[test]
fn a_child_that_is_marked_to_be_retained_at_the_last_moment_stays() {
    let (bench, proxy, ()) = Bench::behind(CLUSTER.new_space(), "manages", |_| ());
    bench.ask("a", json!({"target": "data"}));
    bench.space.wait_ready("task/a");
    let stall = proxy.inject(Fault::Stall, Traffic::of(&[Verb::Write]).to("configmaps"));
    bench.space.run("delete task a --wait=false");
    let has_listed = |it: &serde_json::Value| it["requestURI"].to_string().contains("owner-uid");
    until(|| bench.account.requests().iter().any(has_listed), |it| *it);
    bench.space.run("label configmap data keep=yes");
    drop(stall);
    bench.space.wait_gone("task/a");
    assert_eq!(bench.space.names("configmaps"), ["data"]);
}

#[test]
fn a_kind_that_is_never_pruned_goes_by_delete_or_with_its_owner() {
    let bench = bench("never-prunes");
    let space = &bench.space;
    for target in ["first", "second"] {
        bench.ask("a", json!({"target": target}));
        space.wait_ready("task/a");
    }
    assert_eq!(space.names("configmaps"), ["second"]);
    assert_eq!(space.names("secrets"), ["first", "second"]);
    bench.ask("a", json!({"target": "third", "value": "first"}));
    space.wait_ready("task/a");
    assert_eq!(space.names("secrets"), ["second", "third"]);
    space.run("delete task a");
    until(|| space.names("secrets"), Vec::is_empty);
}
