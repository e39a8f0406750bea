//! `TestEnv`, as a project's own tests use it.

use serde_json::json;

use crate::support::{operators::evolve, *};

#[test]
fn tests_get_conversion_fixtures_and_the_options_that_each_asks_for() {
    let project = Project::init("kitted", "--kind MyApp --namespaced");
    evolve(&project);
    project.overlay("test-kit");
    project.overlay("needs-a-fixture");
    project.replace("src/main.rs", "the_project", "kitted");
    // The scaffolded tests use v1, which is no longer the stored version.
    let tested = project.make("test").ok();
    assert_has(tested.stdout, &["ok. 2 passed", "ok. 6 passed"]);

    let cluster = Cluster::start(&[]);
    let space = cluster.space("labelled");
    space.run("create namespace labelled");
    let metadata = json!({"name": "agent", "labels": {"mine": "yes"}});
    space.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    let before = space.get("serviceaccount/agent");
    let project = project.on(&cluster.admin);
    // Nothing there can convert it.
    std::fs::remove_file(project.root.join("config/fixtures/apps.yaml")).unwrap();
    let mut cargo = project.command("cargo");
    cargo.env("USE_EXISTING_CLUSTER", "true");
    cargo.args("test --test options -- --include-ignored --nocapture".split(' '));
    let tested = Outcome::of(cargo.args(["--test-threads=3", "a_flag", "refused_there"])).ok();
    assert_has(tested.stdout, &["ok. 3 passed"]);
    assert_has(
        tested.stderr,
        &["ServiceAccount labelled/agent (config/fixtures/a-objects.yaml) exists"],
    );
    assert_eq!(space.get("serviceaccount/agent"), before);
    assert_eq!(
        space.get("namespace/labelled")["metadata"]["labels"].get("team"),
        None
    );
    space.get("pod/agent");
    space.run("get licence/site --namespace=given");
}
