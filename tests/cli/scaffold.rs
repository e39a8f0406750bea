use std::collections::BTreeMap;

use crate::support::{local::Program, *};

const EXAMPLE: &str = "--domain example.com --group apps --version v1 --kind MyApp";

#[track_caller]
pub fn assert_is_the_example(files: &BTreeMap<String, String>) {
    let example = snapshot(&repository().join("generated-example"));
    assert_same_files(files, &example, "a change that needs `make example`");
}

#[test]
fn one_command_writes_the_example_without_cargo() {
    let parent = Project::empty("parent");
    let mut init = parent.command(env!("CARGO_BIN_EXE_opgen"));
    init.env("PATH", "").args(["init", "myapp-operator"]);
    Outcome::of(init.args(EXAMPLE.split(' '))).ok();
    assert_is_the_example(&snapshot(&parent.root.join("myapp-operator")));
}

#[test]
fn two_commands_with_defaults_write_the_same() {
    let project = Project::init("myapp-operator", "--repo myapp-operator --multigroup");
    project
        .opgen("-C src create api --kind MyApp --make=false")
        .ok();
    assert_is_the_example(&project.files());
}

#[test]
fn the_authors_rust_is_under_250_lines() {
    let sources = snapshot(&repository().join("generated-example/src"));
    let lines: usize = sources.values().map(|it| it.lines().count()).sum();
    assert!(lines < 250, "{lines}");
}

#[test]
fn the_example_passes_its_own_checks_without_opgen() {
    let project = Project::init("own-checks", EXAMPLE);
    let before = project.files();
    project.lint();
    let tested = project.make("test OPGEN=not-installed").ok();
    assert_has(tested.stdout, &["2 passed"]);
    assert!(project.files() == before, "building changed a tracked file");
}

#[test]
fn a_dry_run_prints_what_the_real_run_writes() {
    let project = Project::empty("dry");
    for command in ["init --kind First", "create api --kind Second"] {
        let before = project.files();
        let diff = project.opgen(&format!("{command} --dry-run")).ok().stdout;
        assert!(project.files() == before);

        let patched = Project::empty("patched");
        before
            .iter()
            .for_each(|(path, text)| patched.write(path, text));
        local::output_of(patched.command("git").arg("apply"), &diff).unwrap();
        project.opgen(command).ok();
        assert!(project.files() == patched.files());
    }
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
fn free_text_stays_text() {
    let project = Project::empty("free-text");
    let owner = "O'Neil \"«name»\" {{ .X }} $(shell x) \\ é\n[package]";
    let mut init = project.command(env!("CARGO_BIN_EXE_opgen"));
    Outcome::of(init.args(["init", "--owner", owner])).ok();
    let manifest: toml_edit::DocumentMut = project.read("Cargo.toml").parse().unwrap();
    assert_eq!(manifest["package"]["authors"][0].as_str(), Some(owner));
    project.opgen("create api --kind MyApp").ok();
}

#[test]
fn the_current_folders_name_is_adjusted() {
    let project = Project::init("My Project_é", "--kind MyApp");
    assert_has(project.read("Cargo.toml"), &["name = \"my-project\""]);
}

#[test]
fn force_starts_a_kind_again() {
    let project = Project::init("again", "--kind MyApp");
    let fresh = project.files();
    project.write("src/controllers/my_app.rs", "// gone wrong\n");
    project.opgen("create api --kind MyApp --force").ok();
    assert!(project.files() == fresh);
}

#[test]
fn commands_at_the_same_time_all_land() {
    let project = Project::init("at-once", "");
    let kinds = ["Ant", "Bee", "Cat", "Dog", "Eel", "Fox"];
    std::thread::scope(|scope| {
        for kind in kinds {
            let project = &project;
            scope.spawn(move || project.opgen(&format!("create api --kind {kind}")).ok());
        }
    });
    for file in ["opgen.toml", "src/lib.rs", ".opgen/description.json"] {
        assert_has(project.read(file), &kinds);
    }
}

#[test]
fn init_says_that_its_namespaced_flag_is_not_the_kinds() {
    let project = Project::empty("scoped");
    let started = project.opgen("init --kind Zone --namespaced=false").ok();
    assert_has(started.stderr, &["Zone is namespaced"]);
}
