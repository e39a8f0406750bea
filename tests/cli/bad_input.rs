use std::fs;

use crate::support::*;

#[test]
fn invalid_names_get_the_rule_and_a_suggestion() {
    let folder = Project::empty("folder");
    let long = "x".repeat(54);
    for (arguments, parts) in [
        ("init Bad_Name", ["lower-case", "--project-name bad-name"]),
        ("init test", ["reserves", "--project-name test-operator"]),
        (
            "init tokio",
            ["dependency", "--project-name tokio-operator"],
        ),
        (&format!("init {long}"), ["at most 53", "--project-name"]),
        (
            "init --domain Example_Corp.COM",
            ["domain", "--domain example-corp.com"],
        ),
        ("init --kind my-app", ["capital letter", "--kind MyApp"]),
        ("init --kind Café", ["letters and digits", "--kind Caf"]),
        ("init --kind A --group ../up", ["group", "--group"]),
        (
            "init --kind A --version 1.0",
            ["start with a letter", "--version v10"],
        ),
        (
            "init --kind A --plural My_Apps",
            ["lower-case", "--plural myapps"],
        ),
        ("init --kind A --image a\"b", ["image", "--image"]),
        (
            "init --kind A --domain k8s.io",
            ["keeps the group", "--domain"],
        ),
        (
            "init --kind A --template blank --image a",
            ["workload", "drop"],
        ),
    ] {
        folder.refuses(arguments, &parts);
    }
    assert_eq!(fs::read_dir(&folder.root).unwrap().count(), 0);
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Project::empty("usage");
    for arguments in [
        "",
        "create api",
        "init --group apps",
        "gen --check --force",
        "completion cmd",
    ] {
        assert_eq!(folder.opgen(arguments).code, Some(2), "{arguments}");
    }
}

#[test]
fn nothing_is_overwritten() {
    let folder = Project::empty("occupied");
    folder.write("Cargo.toml", "[package]\n");
    folder.write("config/rbac/role.yaml", "mine\n");
    folder.refuses(
        "init",
        &[
            "would be overwritten",
            "Cargo.toml",
            "config/rbac/role.yaml",
        ],
    );

    let project = Project::init("existing", "--kind MyApp");
    project.refuses("init", &["already an opgen project", "create api"]);
    project.write("src/controllers/other.rs", "// mine\n");
    project.refuses("create api --kind Other", &["src/controllers/other.rs"]);
}

#[test]
fn commands_need_a_project() {
    let folder = Project::empty("nowhere");
    folder.refuses("gen", &["no opgen.toml", "opgen init"]);
    folder.refuses("create api --kind MyApp", &["no opgen.toml", "opgen init"]);
    folder.refuses("-C missing gen", &["cannot enter missing"]);
}

#[test]
fn kinds_that_clash_are_refused() {
    let project = Project::init("clashes", "--kind MyApp");
    for (flags, part) in [
        ("--kind MyApp", "already exists"),
        ("--kind MyApp --resource=false", "already has a controller"),
        ("--kind Myapp", "share a name"),
        ("--kind MyAppList", "share a name"),
        ("--kind Other --plural myapps", "share a name"),
        (
            "--kind Unknown --resource=false",
            "neither this project nor Kubernetes",
        ),
        (
            "--kind Other --resource=false --controller=false",
            "nothing to create",
        ),
    ] {
        project.refuses(&format!("create api {flags}"), &[part]);
    }
}

#[test]
fn damaged_records_are_named() {
    let create = "create api --kind Other";
    for (file, old, new, part) in [
        ("opgen.toml", "domain", "domian", "domian"),
        (
            "opgen.toml",
            "\"records\"",
            "\"../up\"",
            "not a valid project name",
        ),
        (
            ".opgen/state.json",
            "\"format\": 2",
            "\"format\": 99",
            "newer opgen",
        ),
        (
            ".opgen/state.json",
            "{",
            "<<<<<<< HEAD\n{",
            "merge conflict",
        ),
        (".opgen/description.json", "{", "", "opgen gen"),
        (
            "src/controllers/mod.rs",
            ";",
            " = 1;",
            "src/controllers/mod.rs:1:",
        ),
        (
            "src/lib.rs",
            "Operator::new",
            "Operator::default",
            ".crd::<api::apps::v1::other::Other>()",
        ),
    ] {
        let project = Project::init("records", "--kind MyApp");
        project.replace(file, old, new);
        project.refuses(create, &[part]);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let project = Project::init("limits", "--kind MyApp");
    let nested = format!(
        "const X: u8 = {}1{};",
        "(".repeat(50_000),
        ")".repeat(50_000)
    );
    project.write("src/controllers/mod.rs", &nested);
    project.refuses("create api --kind Other", &["nest more than 100"]);

    let file = fs::File::create(project.root.join("opgen.toml")).unwrap();
    file.set_len(65 << 20).unwrap();
    project.opgen("gen").failed(&["larger than 64 MiB"]);
}

#[test]
fn a_failure_part_way_leaves_the_tree_as_it_was() {
    let project = Project::init("read-only", "--kind MyApp");
    project.run("chmod", "a-w src/lib.rs").ok();
    project.refuses(
        "create api --group new --kind Other",
        &["src/lib.rs", "read-only"],
    );
    assert!(!project.root.join("src/api/new").exists());
}
