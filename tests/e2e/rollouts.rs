//! Replaces the pods of an operator with webhooks, under continuous requests.

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    installs::operator_pods,
    is_ready, remove_crds,
    support::{local::Program::Helm4, operators::myapp, *},
    webhooks::{EVOLVED, assert_admission, defaulted, drops_no_request, install, uninstall},
};

/// From the start of `deploy` until the last old pod has gone.
fn roll(home: &Space, space: &Space, replicas: usize, deploy: impl FnOnce()) {
    let name = |pod: &Value| pod["metadata"]["name"].clone();
    let old = Vec::from_iter(operator_pods(home).iter().map(name));
    let is_new = |pod: &Value| is_ready(pod) && !old.contains(&name(pod));
    let requests = drops_no_request(space, || {
        deploy();
        let is_done = |pods: &Vec<Value>| pods.len() == replicas && pods.iter().all(is_new);
        polling(seconds(1), seconds(180), || operator_pods(home), is_done);
    });
    println!("a rollout to {replicas} dropped none of {requests} requests");
    assert!(requests >= 20, "only {requests} requests");
}

#[test]
fn the_first_request_after_an_install_has_ended_is_answered() {
    let (home, space) = (CLUSTER.space("myapp-operator-system"), CLUSTER.new_space());
    let answer = Ok(json!({"example.com/defaulted-for-all": ""}));
    install(&EVOLVED, Helm4, &space, "replicaCount=1");
    assert_eq!(defaulted(&space), answer);
    uninstall(&space);
    remove_crds();

    EVOLVED.make("deploy IMG=myapp-operator:v2").ok();
    home.run("rollout status --timeout=3m deployment/myapp-operator-controller-manager");
    assert_eq!(defaulted(&space), answer);
    EVOLVED.make("undeploy").ok();
}

#[test]
fn six_rollouts_by_helm_drop_no_request() {
    let space = CLUSTER.new_space();
    install(&EVOLVED, Helm4, &space, "replicaCount=1");
    assert_admission(&space, "all");
    for (round, replicas) in [1, 1, 1, 2, 2, 2].into_iter().enumerate() {
        let values = format!("replicaCount={replicas},podAnnotations.round=r{round}");
        roll(&space, &space, replicas, || {
            install(&EVOLVED, Helm4, &space, &values)
        });
    }
    uninstall(&space);
    remove_crds();
}

#[test]
fn five_rollouts_by_make_deploy_drop_no_request() {
    let path = "config/default/kustomization.yaml";
    let kustomization = EVOLVED.read(path);
    let deploy = || drop(EVOLVED.make("deploy IMG=myapp-operator:v2").ok());
    deploy();
    let (home, space) = (CLUSTER.space("myapp-operator-system"), CLUSTER.new_space());
    assert_admission(&space, "all");
    for (round, replicas) in [1, 1, 2, 2, 2].into_iter().enumerate() {
        let replicas_of = json!([{"name": "myapp-operator-controller-manager", "count": replicas}]);
        let more = format!("commonAnnotations: {{round: r{round}}}\nreplicas: {replicas_of}\n");
        EVOLVED.write(path, &format!("{kustomization}{more}"));
        roll(&home, &space, replicas, deploy);
    }
    EVOLVED.write(path, &kustomization);
    EVOLVED.make("undeploy").ok();
}

#[test]
fn a_pod_that_cannot_start_takes_no_share_and_one_without_caches_does() {
    let space = CLUSTER.new_space();
    install(&EVOLVED, Helm4, &space, "replicaCount=1");
    assert_admission(&space, "all");
    space.apply(&myapp("web", json!({"replicas": 0})));
    let upgrade = |values: &str| {
        let command = format!(
            "upgrade op CHART -n {} --set image.tag=v2,{values}",
            space.name
        );
        EVOLVED.helm(Helm4, &command).ok();
    };
    drops_no_request(&space, || {
        upgrade("extraArgs={--no-such-flag}");
        let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_u64();
        let has_crashed = |pods: &Vec<Value>| pods.iter().any(|it| restarts(it) >= Some(2));
        polling(
            seconds(1),
            seconds(120),
            || operator_pods(&space),
            has_crashed,
        );
    });
    roll(&space, &space, 1, || upgrade("podAnnotations.round=mended"));

    let mut bindings = space.names("clusterrolebindings").into_iter();
    let binding =
        bindings.find(|it| it.contains(&space.name) && it.ends_with("-manager-rolebinding"));
    space.run(&format!("delete clusterrolebinding {}", binding.unwrap()));
    roll(&space, &space, 1, || {
        drop(space.run("rollout restart deployment -l control-plane"))
    });
    EVOLVED
        .opgen("doctor")
        .failed(&["serves webhooks, but is not ready", "missing permission"]);
    uninstall(&space);
    remove_crds();
}
