//! What a first-time author does, from the first command to the last.

use serde_json::json;

use crate::{
    CLUSTER, EXAMPLE, IMAGE, is_ready, proxied, remove_crds,
    support::{
        local::{Process, Program},
        operators::myapp,
        *,
    },
};

fn exercise_myapp() {
    let space = CLUSTER.space("default");
    let (app, deployment) = ("myapp/myapp-test", "deployment/myapp-test-deployment");
    let running = |replicas: usize| {
        let status = space.wait_ready(app)["status"].clone();
        assert_eq!(
            (&status["status"], &status["availableReplicas"]),
            (&json!("Running"), &json!(replicas))
        );
        let pods = space.list("pods -l app=myapp-test");
        assert_eq!(pods.iter().filter(|it| is_ready(it)).count(), replicas);
        status
    };
    space.run("wait --for=condition=Established crd/myapps.apps.example.com");
    space.apply(&myapp(
        "myapp-test",
        json!({"appName": "shop", "replicas": 2, "image": "nginx:1.22", "port": 80}),
    ));
    assert_eq!(
        running(2)["serviceURL"],
        "myapp-test-service.default.svc.cluster.local:80"
    );
    assert_has(space.run("get myapp"), &["myapp-test", "Running"]);
    assert_eq!(
        EXAMPLE
            .opgen(&format!("doctor {app}"))
            .ok()
            .stdout
            .matches("─ Pod ")
            .count(),
        2
    );

    let service = space.get("service/myapp-test-service");
    assert_eq!(
        (&service["spec"]["type"], &service["spec"]["selector"]),
        (&json!("ClusterIP"), &json!({"app": "myapp-test"}))
    );
    for child in [&service, &space.get(deployment)] {
        assert_eq!(child["metadata"]["labels"]["app"], "myapp-test");
        assert_eq!(child["metadata"]["ownerReferences"][0]["kind"], "MyApp");
    }
    let answers = |body: &str| body.contains("Welcome to nginx");
    if std::env::var_os("NODE_PID").is_some() {
        // On the one-node cluster this process is on the cluster's network.
        let address = format!("http://{}", service["spec"]["clusterIP"].as_str().unwrap());
        until(|| http(&address, &[]), |(_, body)| answers(body));
    }
    let page = until(
        || proxied(&space, "services/myapp-test-service:80", "/"),
        Result::is_ok,
    );
    assert!(answers(&page.unwrap()));

    space.patch(app, json!({"spec": {"replicas": 3}}));
    running(3);
    space.run(&format!("scale {deployment} --replicas=1"));
    space.wait(deployment, |it| it["spec"]["replicas"] == 3);
    let old = space.get(deployment)["metadata"]["uid"].clone();
    space.run(&format!("delete {deployment}"));
    space.wait(deployment, |it| {
        it["metadata"]["uid"] != old && it["status"]["availableReplicas"] == 3
    });

    space.apply(&myapp("wrong-port", json!({"replicas": 1, "port": 81})));
    let pods = until(
        || space.list("pods -l app=wrong-port"),
        |it| it.iter().any(|pod| pod["status"]["phase"] == "Running"),
    );
    until(
        || {
            space
                .events(pods[0]["metadata"]["name"].as_str().unwrap())
                .concat()
        },
        |it| it.contains("Readiness probe failed"),
    );
    assert_eq!(space.get("myapp/wrong-port")["status"]["status"], "Pending");

    space.run("delete myapp myapp-test wrong-port");
    until(
        || space.names("deployments,replicasets,pods,services -l app"),
        Vec::is_empty,
    );
}

#[test]
fn with_make_run() {
    EXAMPLE.make("manifests install build").ok();
    let rules = CLUSTER
        .admin
        .rules_in(&EXAMPLE.root.join("config/rbac/role.yaml"))
        .unwrap();
    CLUSTER.admin.grant("make-run", None, &rules).unwrap();
    let mut make = EXAMPLE.command("make");
    make.arg("run").env("ENABLE_WEBHOOKS", "false");
    make.env(
        "KUBECONFIG",
        CLUSTER.admin.as_account("make-run").unwrap().kubeconfig(),
    );
    let operator = Process::spawn(make, &CLUSTER.scratch.path().join("run.log")).unwrap();
    within(
        seconds(600),
        || operator.log(),
        |log| log.contains("ready, watching"),
    );
    exercise_myapp();
    assert_lacks(operator.log(), &["ERROR"]);
    remove_crds();
}

#[test]
fn with_make_deploy() {
    EXAMPLE.make(&format!("deploy smoke-test IMG={IMAGE}")).ok();
    exercise_myapp();
    let log = CLUSTER
        .space("myapp-operator-system")
        .run("logs deployment/myapp-operator-controller-manager -c manager");
    assert_has(&log, &["leading"]);
    assert_lacks(&log, &["WARN"]);
    EXAMPLE.make("undeploy").ok();
}

#[test]
fn with_helm_install() {
    let release = "myapp-operator -n by-helm";
    let install =
        format!("install {release} CHART --create-namespace --set image.tag=v1.0.0 --wait");
    EXAMPLE.helm(Program::Helm4, &install).ok();
    exercise_myapp();
    EXAMPLE.opgen("doctor").ok();
    for (fault, cause) in [
        (
            "image.tag=missing,image.pullPolicy=Never",
            "ErrImageNeverPull",
        ),
        (
            "image.tag=v1.0.0,singleNamespace=true,extraArgs={--watch-namespace=}",
            "it says: missing permission",
        ),
    ] {
        EXAMPLE
            .helm(
                Program::Helm4,
                &format!("upgrade {release} CHART --set {fault}"),
            )
            .ok();
        until(|| EXAMPLE.opgen("doctor").stdout, |it| it.contains(cause));
    }
    EXAMPLE
        .helm(Program::Helm4, &format!("uninstall {release} --wait"))
        .ok();
    remove_crds();
}

/// Runs a page's commands until they end, and returns whether all succeeded.
fn follow(folder: &Project, page: &str) -> (bool, Process) {
    // Or a command that fails would leave `make run &` behind.
    let clean_up = "trap 'for job in $(jobs -p); do kill -- -$job || true; done' EXIT\n";
    let script = clean_up.to_owned() + &doc_blocks(page, "sh").concat();
    let mut shell = folder.command("bash");
    let path = shell
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .unwrap()
        .1
        .unwrap();
    let programs = [Program::Helm4, Program::Kubectl]
        .map(|it| it.path().unwrap().parent().unwrap().to_owned());
    let path =
        std::env::join_paths(programs.into_iter().chain(std::env::split_paths(path))).unwrap();
    // With job control, as in a terminal, `kill %1` reaches the operator behind make.
    shell
        .env("PATH", path)
        .args(["-emx", "-o", "pipefail", "-c", &script]);
    let mut shell = Process::spawn(shell, &CLUSTER.scratch.path().join("tutorial.log")).unwrap();
    let status = within(seconds(1200), || shell.exit_status(), Option::is_some);
    (status.unwrap().success(), shell)
}

#[test]
fn as_the_tutorial_on_manifests_says() {
    const PAGE: &str = "docs/tutorial-manifests.md";
    let folder = Project::empty("tutorial").on(&CLUSTER.admin);
    let input = std::fs::read_to_string(repository().join("examples/shop/shop.yaml")).unwrap();
    folder.write("shop.yaml", &input);
    let (has_succeeded, shell) = follow(&folder, PAGE);
    assert!(has_succeeded, "{}", shell.log_tail(40));
    let texts = doc_blocks(PAGE, "text");
    assert_has(
        shell.log(),
        &[
            &texts[0],
            &texts[1],
            "Hello from east-api-",
            "Howdy from west-api-",
            "successfully rolled out",
        ],
    );
    assert_has(
        folder.read("shop-operator/src/controllers/shop/children.rs"),
        &[&doc_blocks(PAGE, "rust")[0]],
    );
    assert_eq!(
        CLUSTER
            .space("default")
            .names("pods,services,configmaps -l app.kubernetes.io/instance"),
        [""; 0]
    );
}

#[test]
fn as_the_tutorial_says() {
    let folder = Project::empty("tutorial").on(&CLUSTER.admin);
    let (has_succeeded, shell) = follow(&folder, "docs/tutorial.md");
    // It has the example's name, so cargo would take this edited build for that of the example.
    let clean = "clean --package myapp-operator --manifest-path myapp-operator/Cargo.toml";
    let cleaned = folder.run("cargo", clean);
    assert!(has_succeeded, "{}", shell.log_tail(40));
    cleaned.ok();
    assert_has(shell.log(), &["Running", "+  - secrets"]);
}
