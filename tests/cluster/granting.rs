//! Rules that an operator holds only in order to grant them.

use std::sync::LazyLock;

use serde_json::json;

use crate::support::{
    local::{Kubelet, Program::Helm4},
    operators::{Built, custom},
    verifying::verify,
    *,
};

static GRANTING: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init("granting", "--kind Thing --template blank");
    project.overlay("granting");
    assert_lacks(project.opgen("gen").ok().stderr, &["warning"]);
    Built::new(project)
});

#[test]
fn verify_passes_and_knows_that_they_are_needed() {
    let run = verify(&GRANTING.project, "none", "").passes();
    assert_eq!(run.named("passed").split(' ').count(), 7, "{run}");
    let unused = [
        "events: list",
        "persistentvolumeclaims: get",
        "services: get",
        "rolebindings: delete",
        "roles: delete",
    ];
    assert_eq!(Vec::from_iter(run.evidence("unused").lines()), unused);
}

#[test]
fn a_url_reaches_the_reference_and_the_cluster_permissions_of_the_bundle() {
    let project = Project::empty("copy");
    for (path, text) in GRANTING.project.files() {
        project.write(&path, &text);
    }
    assert_has(
        project.read("docs/api.md"),
        &["| the URL /metrics | get | cluster |"],
    );
    project.opgen("bundle").ok();
    let csv = project.read("bundle/manifests/granting.clusterserviceversion.yaml");
    let install = &yaml_documents(&csv)[0]["spec"]["install"]["spec"];
    let rule = json!({"nonResourceURLs": ["/metrics"], "verbs": ["get"]});
    assert!(items(&install["clusterPermissions"][0]["rules"]).contains(&rule));
    assert_lacks(install["permissions"].to_string(), &["/metrics"]);
}

#[test]
fn the_chart_grants_them_and_a_missing_url_is_named() {
    let project = &GRANTING.project;
    let cluster = Cluster::start(&[project]);
    let (space, _kubelet) = (
        cluster.space("default"),
        Kubelet::start(&cluster.admin).unwrap(),
    );
    let template = "template op CHART -n default --set crds.enabled=false,singleNamespace=true";
    space.pipe("apply -f -", &project.helm(Helm4, template).ok().stdout);
    let account = cluster
        .admin
        .as_account("op-granting-controller-manager")
        .unwrap();
    let launch = || {
        let mut command = std::process::Command::new(&GRANTING.executable);
        command.env("WATCH_NAMESPACE", "default");
        Running::launch(command, &account, "")
    };
    let doctor = || {
        let mut command = project.command(env!("CARGO_BIN_EXE_opgen"));
        command.env("KUBECONFIG", cluster.admin.kubeconfig());
        let report = Outcome::of(command.arg("doctor"));
        report.stdout + &report.stderr
    };
    let operator = launch();
    operator.wait_until_ready();
    space.apply(&custom("apps", "Thing", "a", json!({})));
    space.wait_ready("thing/a");
    assert_lacks(doctor(), &["may not"]);
    drop(operator);

    let roles = space.list("clusterroles -l app.kubernetes.io/instance=op");
    let mut roles = roles.into_iter();
    let mut role = roles
        .find(|it| it["rules"].to_string().contains("nodes/proxy"))
        .unwrap();
    let rules = role["rules"].as_array_mut().unwrap();
    rules.retain(|it| it["nonResourceURLs"][0] != "/metrics");
    space.pipe("replace -f -", &role.to_string());
    let report = until(doctor, |it| {
        it.contains("may not get /metrics cluster-wide")
    });
    assert_lacks(report, &["/logs"]);
    let operator = launch();
    operator.wait_for_log("missing permission to get /metrics cluster-wide");
    assert_lacks(operator.log(), &["/logs"]);
}
