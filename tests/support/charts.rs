//! Checks of the chart that run both on the fixtures' CRDs and on the public ones.

use serde_json::{Value, json};

use super::{
    Project, Space,
    local::Program::{Helm3, Helm4},
    until, yaml_documents,
};

/// The server takes the `count` objects of `api_version` that the chart gives with `values`.
#[track_caller]
pub fn assert_accepts(
    space: &Space,
    project: &Project,
    values: &str,
    api_version: &str,
    count: usize,
) {
    let template = format!("template r CHART -n {} --set {values}", space.name);
    let mut objects = yaml_documents(&project.helm(Helm4, &template).ok().stdout);
    objects.retain(|it| it["apiVersion"] == api_version);
    assert_eq!(objects.len(), count, "{values}");
    for object in objects {
        let create = "create --dry-run=server --validate=strict -f -";
        until(
            || space.attempt(create, &object.to_string()).err(),
            Option::is_none,
        );
    }
}

#[track_caller]
pub fn assert_cert_manager_accepts(space: &Space, project: &Project) {
    let issuer = ",webhooks.issuerRef.kind=ClusterIssuer,webhooks.issuerRef.name=ca";
    for (more, count) in [("", 2), (issuer, 1)] {
        let values = format!("webhooks.certificates=certManager{more}");
        assert_accepts(space, project, &values, "cert-manager.io/v1", count);
    }
}

pub fn assert_a_large_crd_installs(space: &Space, crd: &Value) {
    let project = Project::init("large", "").on(&space.kubectl);
    let mut description: Value = project.read(".opgen/description.json").parse().unwrap();
    description["crds"] = json!([{"type": "Large", "definition": crd}]);
    project.write(".opgen/description.json", &description.to_string());
    project.opgen("create api --group large --kind Small").ok();
    let name = crd["metadata"]["name"].as_str().unwrap();
    let (plural, group) = name.split_once('.').unwrap();
    let size = project
        .read(&format!("charts/large/files/crds/{group}_{plural}.yaml"))
        .len();
    assert!(size > 1_300_000, "{size}");

    for helm in [Helm3, Helm4] {
        let install = format!("upgrade --install large CHART -n {}", space.name);
        project.helm(helm, &install).ok();
    }
    space.run(&format!("wait --for=condition=Established crd/{name}"));
    space.run(&format!("delete crd/{name}"));
    let uninstall = format!("uninstall large -n {}", space.name);
    project.helm(Helm4, &uninstall).ok();
    project.make("install uninstall OPGEN=not-installed").ok();
}
