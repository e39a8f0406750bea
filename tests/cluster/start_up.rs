use serde_json::json;

use crate::{
    CLUSTER, start,
    support::{local::Kubectl, operators::*, *},
};

#[track_caller]
fn assert_unready(operator: &Running, parts: &[&str]) {
    let explains =
        |(status, body): &(u16, String)| *status == 503 && parts.iter().all(|it| body.contains(it));
    within(seconds(5), || operator.probe("/readyz"), explains);
    assert_has(operator.log(), parts);
    assert_eq!(operator.probe("/healthz").0, 200);
}

#[test]
fn a_missing_permission_is_named_and_recovered_from() {
    let space = CLUSTER.new_space();
    let account = Account::powerless(&MYAPP, &space);
    account.grant(Some(&space.name), &["role"], |rule| {
        rule["resources"][0] != "services"
    });
    let operator = account.launch(&space.name, "");
    let missing = format!("list, patch, watch services in namespace {}", space.name);
    assert_unready(&operator, &[&missing, "grant it with a Role"]);
    assert_lacks(operator.log(), &["deployments"]);

    account.grant(Some(&space.name), &["role"], |_| true);
    operator.wait_until_ready();
    space.apply(&myapp("web", json!({"replicas": 0})));
    space.wait_ready("myapp/web");

    account.grant(Some(&space.name), &["role"], |rule| {
        rule["resources"][0] != "services"
    });
    space.run("delete service/web-service");
    space.wait_reason(
        "myapp/web",
        "Forbidden",
        "cannot patch resource \"services\"",
    );
    account.grant(Some(&space.name), &["role"], |_| true);
    space.wait_ready("myapp/web");
}

#[test]
fn a_role_with_a_cluster_wide_watch_is_explained() {
    let account = Account::new(&MYAPP, &CLUSTER.new_space());
    let operator = account.launch("", "--leader-elect --metrics-secure");
    assert_unready(
        &operator,
        &[
            "get, list, watch myapps.apps.example.com cluster-wide",
            "WATCH_NAMESPACE",
            "leases.coordination.k8s.io in namespace default",
            "--metrics-secure=false",
        ],
    );
}

#[test]
fn a_missing_crd_is_named_and_recovered_from() {
    let built = &*MYAPP;
    let cluster = Cluster::start(&[]);
    let operator = Account::new(built, &cluster.space("default")).launch("default", "");
    assert_unready(
        &operator,
        &[
            "does not serve MyApp in apps.example.com/v1",
            "make install",
        ],
    );
    cluster
        .admin
        .install_crds(&built.project.root.join("config/crd/bases"))
        .unwrap();
    operator.wait_until_ready();
}

#[test]
fn no_cluster_is_explained() {
    MYAPP
        .project
        .run(&MYAPP.executable, "")
        .failed(&["found no cluster", "KUBECONFIG"]);

    let space = CLUSTER.new_space();
    let mut account = Account::powerless(&MYAPP, &space);
    let closed = format!("https://127.0.0.1:{}", local::free_port().unwrap());
    let path = CLUSTER.scratch.path().join("unreachable");
    account.kubectl = Kubectl::create(path, &json!({"server": closed}), "token").unwrap();
    assert_unready(
        &account.launch("", ""),
        &["cannot use the API server", &closed, "KUBECONFIG"],
    );
}

#[test]
fn only_the_listed_namespaces_are_served() {
    let [first, second, third] = [(); 3].map(|()| CLUSTER.new_space());
    let account = Account::new(&MYAPP, &first);
    account.grant(Some(&second.name), &["role"], |_| true);
    let _operator = account.launch(&format!("{}, {}", first.name, second.name), "");
    for space in [&third, &second, &first] {
        space.apply(&myapp("web", json!({"replicas": 0})));
    }
    first.wait_ready("myapp/web");
    second.wait_ready("myapp/web");
    assert!(third.names("deployments").is_empty());
}

#[test]
fn a_selector_shares_out_objects_and_their_children() {
    let (space, account, blue) = start(&DATABASE, "--watch-selector=shard=blue");
    for shard in ["green", "blue"] {
        let component = json!({"name": "a", "replicas": 0, "cpu": "1", "memory": "1Gi"});
        let mut cluster = custom("db", "Cluster", shard, json!({"components": [component]}));
        cluster["metadata"]["labels"] = json!({"shard": shard});
        space.apply(&cluster);
    }
    space.wait_ready("cluster/blue");
    assert_eq!(space.names("statefulsets"), ["blue-a"]);
    let _rest = account.run("--watch-selector=shard!=blue");
    space.wait_ready("cluster/green");
    assert_lacks(blue.log(), &["green"]);
}

#[test]
fn sigterm_lets_a_reconcile_finish() {
    let (space, _account, mut operator) = start(&LAB, "");
    operator.wait_for_log("the leader task counted");
    pause(&space, &operator, "t", &[], &[]);
    operator.signal("TERM");
    operator.wait_for_log("stopping");
    resume(&space, "t");
    assert!(
        until(|| operator.process.exit_status(), Option::is_some)
            .unwrap()
            .success()
    );
    assert_eq!(condition(&space.get("trial/t"), "Ready")["status"], "True");
}
