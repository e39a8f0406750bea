//! Rules that are limited to names or to a namespace, as Helm and kustomize install them.

use std::{process::Command, sync::LazyLock};

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{
        local::{Kubectl, Program::Helm4},
        operators::config_map,
        workshop::*,
        *,
    },
};

/// The namespace that the fixture names.
static PLATFORM: LazyLock<Space> = LazyLock::new(|| {
    let platform = CLUSTER.space("platform");
    platform.run("create namespace platform");
    platform
});

/// As the pod of an install in `home` would be.
fn account_in(home: &Space, name: &str) -> Kubectl {
    let config: Value = home.run("config view --raw -o json").parse().unwrap();
    let (path, token) = (
        CLUSTER.scratch.path().join(&home.name),
        home.run(&format!("create token {name}")),
    );
    let account = Kubectl::create(path, &config["clusters"][0]["cluster"], token.trim()).unwrap();
    account
        .run(&[
            "config",
            "set-context",
            "--current",
            "--namespace",
            &home.name,
        ])
        .unwrap();
    account
}

fn may(account: &Kubectl, action: &str, space: &Space) -> bool {
    let question = format!("auth can-i {action} --namespace {}", space.name);
    account.run(&Vec::from_iter(question.split(' '))).is_ok()
}

#[track_caller]
fn assert_is_limited(account: &Kubectl, home: &Space, watched: &Space) {
    for (action, space, is_allowed) in [
        ("get secret/licence", home, true),
        ("get secret/other", home, false),
        ("list secrets", home, false),
        ("get secret/licence", watched, false),
        ("get endpoints", home, true),
        ("get endpoints", watched, false),
        ("list configmaps", &PLATFORM, true),
        ("get serviceaccount/builder", watched, true),
        ("get serviceaccount/default", watched, false),
    ] {
        assert_eq!(
            may(account, action, space),
            is_allowed,
            "{action} in {}",
            space.name
        );
    }
}

#[test]
fn the_chart_grants_what_is_limited_or_only_read_and_the_operator_keeps_to_that() {
    let [home, watched, read, other] = [(); 4].map(|()| CLUSTER.new_space());
    let platform = &*PLATFORM;
    let values = format!(
        "watchNamespaces={{{}}},readNamespaces={{{}}}",
        watched.name, read.name
    );
    let template = format!(
        "template op CHART -n {} --set crds.enabled=false,{values}",
        home.name
    );
    let objects = WORKSHOP.project.helm(Helm4, &template).ok().stdout;
    CLUSTER.admin.pipe(&["apply", "-f", "-"], &objects).unwrap();
    let name = "op-workshop-operator-controller-manager";
    let account = account_in(&home, name);
    assert_is_limited(&account, &home, &watched);
    assert!(may(&account, "watch configmaps", &read) && !may(&account, "list tasks", &read));
    assert!(!may(&account, "get configmaps", &other) && !may(&account, "get configmaps", platform));

    let pod = home.get(&format!("deployment/{name}"))["spec"]["template"]["spec"].to_string();
    let flag = format!("--read-namespace={}", read.name);
    assert_has(pod, &[&flag]);
    let mut command = Command::new(&WORKSHOP.executable);
    command.env("WATCH_NAMESPACE", &watched.name);
    let operator = Running::launch(command, &account, &flag);
    operator.wait_until_ready();

    let ask = |spec| watched.apply(&task("a", spec));
    read.apply(&task("ignored", json!({})));
    ask(json!({"action": "licence", "target": "licence"}));
    wait_seen(&watched, "a", "nothing");
    home.apply(&secret("licence", "valid"));
    wait_seen(&watched, "a", "valid");
    for (spec, place) in [
        (
            json!({"action": "settings", "target": "defaults"}),
            platform,
        ),
        (json!({"target": "defaults", "namespace": read.name}), &read),
    ] {
        ask(spec);
        wait_seen(&watched, "a", "false");
        place.apply(&config_map("defaults", "x"));
        wait_seen(&watched, "a", "true");
    }
    for (spec, text) in [
        (
            json!({"action": "licence", "target": "other"}),
            "is limited to the names licence",
        ),
        (
            json!({"action": "account", "target": "default"}),
            "is limited to the names builder",
        ),
        (
            json!({"target": "defaults", "namespace": other.name}),
            "readNamespaces",
        ),
    ] {
        ask(spec);
        watched.wait_reason("task/a", "OutOfScope", text);
    }
    assert_lacks(operator.log(), &["ignored"]);

    let doctor = || {
        let mut command = WORKSHOP.project.command(env!("CARGO_BIN_EXE_opgen"));
        let report = Outcome::of(
            command
                .arg("doctor")
                .env("KUBECONFIG", CLUSTER.admin.kubeconfig()),
        );
        report.stdout + &report.stderr
    };
    let denied = format!("{}/{name} may not", home.name);
    let report = doctor();
    assert_has(&report, &["phantoms.absent.example.com is not installed"]);
    assert_lacks(report, &[&denied]);
    watched.run("delete rolebindings --all");
    home.run("delete rolebindings --all");
    read.run("delete rolebindings --all");
    let report = until(doctor, |it| {
        it.contains(&format!("configmaps in namespace {}", read.name))
    });
    assert_has(
        &report,
        &[&format!(
            "{denied} get, list, watch secrets licence in namespace {}",
            home.name
        )],
    );
    assert_lacks(report, &["phantoms in namespace"]);
}

#[test]
fn kustomize_keeps_a_role_in_its_namespace_once_it_has_the_transformer() {
    let (home, watched) = (CLUSTER.new_space(), CLUSTER.new_space());
    let (project, _) = (Project::empty("copy"), &*PLATFORM);
    for (path, text) in WORKSHOP.project.files() {
        project.write(&path, &text);
    }
    // It regenerates from the recorded description, which must keep the limits.
    let create = |kind: &str| {
        project
            .opgen(&format!("create api --kind {kind} --controller=false"))
            .ok()
    };
    assert_has(
        create("First").stderr,
        &["platform", "`transformers: [../namespaces]`"],
    );
    let kustomization = format!(
        "namespace: {}\nnamePrefix: my-\nresources: [../rbac]\ntransformers: [../namespaces]\n",
        home.name
    );
    project.write("config/default/kustomization.yaml", &kustomization);
    assert_lacks(create("Second").stderr, &["warning"]);

    let folder = project.root.join("config/default");
    CLUSTER
        .admin
        .run(&["apply", "-k", folder.to_str().unwrap()])
        .unwrap();
    let account = account_in(&home, "my-workshop-operator-controller-manager");
    assert_is_limited(&account, &home, &watched);
    let binding = PLATFORM.get("rolebinding/my-workshop-operator-in-platform-rolebinding");
    assert_eq!(binding["subjects"][0]["namespace"], home.name);
    assert!(
        !PLATFORM
            .get(&format!(
                "role/{}",
                binding["roleRef"]["name"].as_str().unwrap()
            ))
            .is_null()
    );
}

#[test]
fn the_reference_says_why_each_permission_is_there() {
    assert_has(
        WORKSHOP.project.read("docs/api.md"),
        &[
            r"| secrets named licence | get, list, watch | the operator's namespace | Follows\<Secret\> |",
            r"| configmaps | list, watch | the namespace platform | Watches\<ConfigMap\> |",
            r"| configmaps | get, list, watch | watched and read namespaces | Follows\<ConfigMap\> |",
            r"| Owns\<Phantom\>, if that kind is installed |",
            r"| The \*inventory\* \| \{\{ is \}\} there |",
            "| leases (coordination.k8s.io) | create, get, update | the operator's namespace | Leader election |",
        ],
    );
}
