//! Real pods. `make test-e2e` starts the cluster, and runs these one at a time.

use opgen_test_support as support;

mod cert_manager;
mod installs;
mod olm;
mod platform;
mod pods;
mod renamed;
mod rollouts;
mod walk_through;
mod webhooks;

use std::sync::LazyLock;

use serde_json::Value;
use support::{local::Program, *};

const IMAGE: &str = "myapp-operator:v1.0.0";

static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::with_pods);

/// `generated-example/` and the crates beside it as a fresh clone has them, with its image built and loaded.
static EXAMPLE: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::empty("myapp-operator");
    project.copy_crates_beside();
    for (path, text) in snapshot(&repository().join("generated-example")) {
        project.write(&path, &text);
    }
    project.opgen("gen").ok();
    let project = project.on(&CLUSTER.admin);
    project
        .make(&format!("docker-build kind-load IMG={IMAGE}"))
        .ok();
    project
});

/// Runs before the cluster starts, while there is a network.
#[test]
fn prepare() {
    for program in [Program::Kubectl, Program::Helm3, Program::Helm4] {
        assert!(program.path().unwrap().is_file());
    }
    let project = Project::init("prepared", "");
    project.run("cargo", "fetch --locked").ok();
    // The workshop turns this feature on, and a new project's lock file lacks its crates.
    project.replace("Cargo.toml", "\"mimalloc\"", "\"exec\"");
    project.run("cargo", "fetch").ok();
    support::platform::fetch_crates();
}

fn is_ready(pod: &Value) -> bool {
    condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null()
}

/// A GET by the API server, which can reach pods and Services on any kind of cluster.
fn proxied(space: &Space, target: &str, path: &str) -> Result<String, String> {
    space.attempt(
        &format!(
            "get --raw /api/v1/namespaces/{}/{target}/proxy{path}",
            space.name
        ),
        "",
    )
}

fn remove_crds() {
    EXAMPLE.make("uninstall").ok();
}
