//! An operator that the real kubebuilder made runs first, and ours takes its place. It needs Go.

use opgen_test_support as support;

use serde_json::json;
use support::{local::Process, operators::*, *};

#[test]
fn a_kubebuilder_operator_is_replaced_in_place() {
    let old = Project::empty("go-operator");
    for command in [
        "init --domain example.com --repo example.com/memcached --project-name memcached-operator",
        "create api --group cache --version v1 --kind Memcached --image=memcached:1.6 --plugins=deploy-image/v1-alpha",
    ] {
        old.run("go", &format!("run {KUBEBUILDER} {command}")).ok();
    }
    old.make("build").ok();

    let cluster = Cluster::start(&[&old]);
    let space = cluster.new_space();
    let rules = cluster
        .admin
        .rules_in(&old.root.join("config/rbac/role.yaml"))
        .unwrap();
    cluster.admin.grant("go-operator", None, &rules).unwrap();
    let mut manager = old.command(old.root.join("bin/manager"));
    manager
        .arg("--health-probe-bind-address=0")
        .env("MEMCACHED_IMAGE", "memcached:1.6");
    manager.env(
        "KUBECONFIG",
        cluster
            .admin
            .as_account("go-operator")
            .unwrap()
            .kubeconfig(),
    );
    let manager = Process::spawn(manager, &cluster.scratch.path().join("go.log")).unwrap();
    space.create_all(
        ["kept", "doomed"].map(|it| custom("cache", "Memcached", it, json!({"size": 1}))),
    );
    let finalized = space.wait("memcached/doomed", |it| {
        it["metadata"]["finalizers"].is_array()
    });
    assert_eq!(
        finalized["metadata"]["finalizers"],
        json!(["cache.example.com/finalizer"])
    );
    let child = space.wait_for("deployment/kept");
    drop(manager);
    space.run("delete memcached/doomed --wait=false");

    let new = Project::empty("memcached-operator").on(&cluster.admin);
    let started = new
        .opgen(&format!("init --from {}/PROJECT", old.root.display()))
        .ok();
    assert_has(
        started.stderr,
        &[
            "left to port",
            "internal/controller/memcached_controller.go",
        ],
    );
    new.overlay("memcached");
    let built = Box::leak(Box::new(Built::new(new)));
    let crd = "config/crd/bases/cache.example.com_memcacheds.yaml";
    built
        .project
        .opgen(&format!("diff-crd {}/{crd} {crd}", old.root.display()))
        .ok();
    built.project.make("install").ok();
    let operator = Account::new(built, &space).run("");

    space.wait_gone("memcached/doomed");
    let adopted = space.wait("deployment/kept", |it| {
        it["metadata"]["annotations"]["opgen/applied-hash"].is_string()
    });
    assert_eq!(
        (&adopted["metadata"]["uid"], &adopted["spec"]),
        (&child["metadata"]["uid"], &child["spec"])
    );
    space.patch("memcached/kept", json!({"spec": {"size": 0}}));
    space.wait_ready("memcached/kept");
    space.run("delete memcached/kept --timeout=30s");
    space.wait_gone("deployment/kept");
    assert_has(operator.log(), &["released doomed", "released kept"]);
    assert_lacks(operator.log(), &["ERROR"]);
}
