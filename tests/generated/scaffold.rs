use crate::support::{local::Program, *};

#[test]
fn the_example_passes_its_own_checks_without_opgen() {
    let project = Project::init("own-checks", "--kind MyApp");
    let before = project.files();
    project.make("lint").ok();
    let mut rustdoc = project.command("cargo");
    rustdoc.env("RUSTDOCFLAGS", "-Dwarnings");
    Outcome::of(rustdoc.args(["doc", "--no-deps"])).ok();
    let tested = project.make("test OPGEN=not-installed").ok();
    assert_has(tested.stdout, &["2 passed"]);
    let doc_tests = project.run("cargo", "test --doc --workspace").ok();
    assert_lacks(doc_tests.stdout, &["opgen-runtime/"]);
    assert!(project.files() == before, "building changed a tracked file");
}

#[test]
fn every_shape_and_awkward_name_compiles_installs_and_survives_gen() {
    let project = Project::init("shapes", "--license apache2");
    project.opgen("gen --check").ok();
    project.lint();
    for flags in [
        "--kind Fleet --namespaced=false",
        "--kind Zone --namespaced=false --template blank",
        "--kind Memcached --image memcached:1.6 --image-container-port 11211 --plural caches",
        "--kind Pinned --image registry.example.com/team/pinned@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
        "--kind Lonely --controller=false",
        "--kind Service",
        "--kind Result --template blank",
        "--kind Y --template blank",
        "--kind AnExceedinglyLongKindOfThing",
        "--kind AnotherExceedinglyLongKind --template blank",
        "--group edge-cache.infra --kind Shelf --version v1beta1 --template blank",
        "--group type --kind Match --template blank",
        "--group self --kind Crate --template blank",
        "--group 3d --kind DNS --template blank",
        "--group api --kind TLSRoute --template blank",
        "--kind S3Bucket --template blank --controller=false",
        "--kind EMQX --template blank --controller=false",
        "--kind Redis --template blank",
        "--kind Proxy --template blank --controller=false",
        "--kind Gateway --template blank --controller=false",
        "--kind Mod --template blank",
        "--group north --kind Depot --template blank",
        "--group south --kind Depot --template blank",
        "--group core --kind ConfigMap --resource=false",
        "--group networking --kind IngressClass --resource=false",
    ] {
        let created = project.opgen(&format!("create api {flags}")).ok();
        assert_lacks(created.stderr, &["run `opgen gen`"]);
    }
    project
        .opgen("create api --kind Lonely --resource=false")
        .ok();

    project.opgen("gen --check").ok();
    project.lint();
    assert_has(project.read("config/rbac/role.yaml"), &["- redises\n"]);
    assert_has(
        project.read("config/rbac/role.yaml"),
        &["edge-cache.infra.example.com", "caches"],
    );

    let built = Box::leak(Box::new(operators::Built::new(project)));
    let cluster = Cluster::start(&[&built.project]);
    let space = cluster.space("default");
    let account = Account::powerless(built, &space);
    account.grant(None, &["role"], |_| true);
    let operator = account.launch("", "");
    let samples = built.project.root.join("config/samples");
    space.run(&format!("apply --validate=strict -f {}", samples.display()));
    space.wait_ready("depots.south.example.com/southdepot-sample");
    space.wait_ready("zones/zone-sample");
    space.wait_for("deployment/fleet-sample-deployment");
    let cache = space.wait_for("service/memcached-sample-service");
    assert_eq!(cache["spec"]["ports"][0]["port"], 11211);
    assert_has(
        operator.scrape(),
        &["depot.north.example.com", "depot.south.example.com"],
    );
    assert_lacks(operator.log(), &["ERROR"]);
    drop(operator);

    built
        .project
        .run("cargo", "test --test fleet --test zone")
        .ok();
    built
        .project
        .helm(Program::Helm4, "lint --strict CHART")
        .ok();
}

#[test]
fn the_platform_example_is_made_by_one_command_and_passes_the_checks() {
    let project = platform::create();
    project.lint();
    project.opgen("gen --check").ok();
    let source = snapshot(&project.root.join("src"));
    for block in doc_blocks("docs/platform-operator.md", "rust") {
        assert!(source.values().any(|it| it.contains(&block)), "{block}");
    }
}
