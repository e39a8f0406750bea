use std::fs;

use crate::support::*;

const TYPES: &str = "src/api/apps/v1/my_app.rs";
const CONTROLLER: &str = "src/controllers/my_app.rs";
const NEED_THE_PROJECT: [&str; 9] = [
    "gen",
    "create api --kind Other",
    "create webhook --kind MyApp --defaulting",
    "delete api --kind MyApp",
    "bundle",
    "dev",
    "render",
    "plan",
    "verify",
];

#[test]
fn a_project_that_is_up_to_date_is_not_changed() {
    let project = Project::init("current", "--kind MyApp --owner Ops --namespaced");
    for command in [
        "create api --kind MyApp --version v2",
        "create webhook --kind MyApp --defaulting --programmatic-validation",
        "create api --group zoo --kind MyApp --controller=false --image a:1",
        "create api --group zoo --kind MyApp --resource=false --template blank",
        "create api --group core --kind ConfigMap --resource=false",
    ] {
        project.opgen(command).ok();
    }
    let before = project.files();
    assert_has(project.opgen("upgrade").ok().stderr, &["already has"]);
    assert_same_files(&project.files(), &before, "upgrade");
}

#[test]
fn an_unedited_project_becomes_what_init_writes() {
    let project = Project::init("unedited", "--kind MyApp");
    let fresh = project.files();
    project.make_old();
    project.age("src/lib.rs", "CARGO_MANIFEST_DIR", "PWD");
    project.age(
        "src/lib.rs",
        "use opgen_runtime::Operator;",
        "use old::Operator;",
    );
    assert!(project.files() != fresh);
    project.opgen("upgrade").ok();
    assert_same_files(&project.files(), &fresh, "upgrade");
}

#[test]
fn edits_are_merged_or_left_alone_and_deleted_files_stay_deleted() {
    let project = Project::init("merged", "--kind MyApp");
    let fresh = project.files();
    project.make_old();
    let edits = [
        ("Makefile", "KIND ?= kind\n", "KIND ?= kind\nMINE := é\n"),
        ("Cargo.toml", "serde = ", "rand = \"0.9\" # Ours.\nserde = "),
        ("Cargo.toml", "schemars = \"1\"", "schemars = \"1.1\""),
        (CONTROLLER, "Some(5)", "Some(6)"),
    ];
    for (path, old, new) in edits {
        project.replace(path, old, new);
    }
    project.write("Makefile", &project.read("Makefile").replace('\n', "\r\n"));
    fs::remove_file(project.root.join("Dockerfile")).unwrap();
    let (before, controller) = (project.files(), project.read(CONTROLLER));

    assert_has(
        project.opgen("upgrade --dry-run").ok().stdout,
        &["+++ b/Makefile"],
    );
    assert_same_files(&project.files(), &before, "--dry-run");
    let upgraded = project.opgen("upgrade").ok();
    assert_has(upgraded.stderr, &[&format!("you edited {CONTROLLER}")]);
    assert_has(upgraded.stdout, &["-// Old."]);

    let mut expected = fresh;
    for (path, old, new) in edits {
        expected.insert(path.to_owned(), expected[path].replacen(old, new, 1));
    }
    expected.insert(
        "Makefile".to_owned(),
        expected["Makefile"].replace('\n', "\r\n"),
    );
    expected.insert(CONTROLLER.to_owned(), controller);
    expected.remove("Dockerfile");
    assert_same_files(&project.files(), &expected, "upgrade");
    assert_lacks(project.read(TYPES), &["// Old."]);
    assert_has(project.opgen("upgrade").ok().stderr, &["already has"]);
}

#[test]
fn a_conflict_is_marked_and_the_rest_is_upgraded() {
    let project = Project::init("conflicting", "--kind MyApp");
    project.age("Dockerfile", "rust:1.95", "rust:1.80");
    project.replace("Dockerfile", "rust:1.80", "ours:1.80");
    project.age("Makefile", "KIND ?= kind\n", "");
    let schema = "charts/conflicting/values.extra.schema.json";
    project.write(&format!(".opgen/base/{schema}.base"), "{}");
    project.write(schema, "{\"title\": \"ours\"}");
    let upgraded = project
        .opgen("upgrade")
        .failed(&["conflict", "Dockerfile", schema]);
    assert_has(project.read(schema), &["\"ours\"}\n|||||||"]);
    project.write(schema, "{}");
    project.opgen("upgrade").failed(&["conflict", "Dockerfile"]);
    assert_eq!(upgraded.code, Some(1));
    assert_has(
        project.read("Dockerfile"),
        &[
            "<<<<<<< ours\nFROM docker.io/library/ours:1.80",
            "=======\nFROM docker.io/library/rust:1.95",
            ">>>>>>> theirs\n",
        ],
    );
    assert_has(project.read("Makefile"), &["KIND ?= kind"]);

    // As a kill leaves it, and then as a later opgen finds it.
    let (base, marked) = (".opgen/base/Dockerfile.base", project.files());
    project.replace(base, "rust:1.95", "rust:1.80");
    project.opgen("upgrade").failed(&["conflict", "Dockerfile"]);
    assert_same_files(&project.files(), &marked, "a rerun");
    project.age("Dockerfile", "USER 65532:65532\n", "");
    project.refuses("upgrade", &["Dockerfile", "earlier upgrade"]);
    project.write(base, &marked[base]);
    project.write("Dockerfile", "FROM ours\n");
    fs::write(project.root.join("README.md"), b"caf\xe9\n").unwrap();
    assert_has(project.opgen("upgrade").ok().stderr, &["already has"]);
}

#[test]
fn an_edit_to_one_of_opgens_files_must_be_given_up_or_ejected() {
    for (path, ejected, command) in [
        ("opgen-runtime/src/lib.rs", "opgen-runtime", "upgrade"),
        ("config/rbac/role.yaml", "config/rbac/role.yaml", "gen"),
    ] {
        let project = Project::init("ejecting", "--kind MyApp");
        let (original, settings) = (project.read(path), project.read("opgen.toml"));
        let edited = format!("{original}\n");
        project.write(path, &edited);
        let eject = format!("eject = [\"{ejected}\"]");
        project.refuses(
            "upgrade",
            &[path, &format!("opgen {command} --force"), &eject],
        );

        project.write("opgen.toml", &format!("{eject}\n{settings}"));
        for command in [
            "create api --kind Other",
            "upgrade --force",
            "delete api --kind Other",
        ] {
            project.opgen(command).ok();
            assert_eq!(project.read(path), edited);
        }
        project.write("opgen.toml", &settings);
        project.refuses("upgrade", &["edited by hand"]);
        project.opgen("upgrade --force").ok();
        assert_eq!(project.read(path), original);
    }
}

#[test]
fn a_part_of_the_runtime_cannot_be_ejected() {
    let project = Project::init("patched", "--kind MyApp");
    let settings = project.read("opgen.toml");
    for entry in ["opgen-runtime/src/lib.rs", "./opgen-runtime/testkit"] {
        project.write("opgen.toml", &format!("eject = [{entry:?}]\n{settings}"));
        for command in ["upgrade --force", "create api --kind Other"] {
            project.refuses(command, &[entry, "only a part of the runtime"]);
        }
    }
}

#[test]
fn an_ejected_path_that_protects_nothing_is_refused() {
    let project = Project::init("ejecting", "--kind MyApp");
    let settings = project.read("opgen.toml");
    for (entry, cure) in [
        ("config/manger", "`config/manager`"),
        ("config/manager/*", "`config/manager`"),
        ("Makefile", "need no ejecting"),
    ] {
        project.write("opgen.toml", &format!("eject = [{entry:?}]\n{settings}"));
        project.refuses("upgrade --force", &[entry, cure]);
    }
    let crd = "config/crd/bases/apps.example.com_myapps.yaml";
    project.write("opgen.toml", &format!("eject = [{crd:?}]\n{settings}"));
    project.opgen("delete api --kind MyApp").ok();
    project.opgen("upgrade").ok();
    assert!(project.root.join(crd).exists());
}

#[test]
fn only_upgrade_works_on_a_project_with_older_templates() {
    let project = Project::init("older", "--kind MyApp");
    project.make_old();
    for command in NEED_THE_PROJECT {
        project.refuses(command, &["an older opgen", "`opgen upgrade`"]);
    }
    project.opgen("upgrade").ok();
    project.opgen("create api --kind Other").ok();
}

#[test]
fn upgrade_migrates_an_older_format_though_the_templates_are_the_same() {
    let project = Project::init("migrated", "--kind MyApp");
    let fresh = project.files();
    project.replace(".opgen/state.json", "\"format\": 2", "\"format\": 1");
    project.refuses("gen", &["`opgen upgrade`"]);
    project.opgen("upgrade").ok();
    assert_same_files(&project.files(), &fresh, "upgrade");
}

#[test]
fn a_project_with_newer_templates_is_refused() {
    let project = Project::init("newer", "--kind MyApp");
    project.replace(".opgen/state.json", "\"revision\": ", "\"revision\": 9999");
    for command in NEED_THE_PROJECT.into_iter().chain(["upgrade"]) {
        project.refuses(command, &["revision 9999", "install a newer opgen"]);
    }
}

#[test]
fn a_newer_format_is_refused_before_its_settings_are_read() {
    let project = Project::init("newer", "--kind MyApp");
    project.replace(".opgen/state.json", "\"format\": 2", "\"format\": 3");
    project.replace("opgen.toml", "name =", "new-key = 1\nname =");
    for command in ["upgrade", "gen", "delete api --kind MyApp"] {
        project.refuses(command, &["format 3", "newer opgen"]);
    }
}

#[test]
fn the_revision_counts_every_change_to_the_templates() {
    let project = Project::init("counted", "");
    let script = repository().join("scripts/checksum-templates");
    let sum = Outcome::of(project.command(script).arg(&project.root)).ok();
    let recorded = fs::read_to_string(repository().join("templates/revision")).unwrap();
    assert_eq!(
        recorded.split_once(' ').unwrap().1,
        sum.stdout,
        "run `make example`"
    );
}

#[test]
fn uncommitted_work_needs_allow_dirty_and_git_is_left_alone() {
    let project = Project::init("dirty", "--kind MyApp");
    project.make_old();
    let git = |arguments: &str| {
        let identity = "-C .. -c user.name=test -c user.email=test@example.com";
        project
            .run("git", &format!("{identity} {arguments}"))
            .ok()
            .stdout
    };
    git("init");
    project.refuses("upgrade", &["uncommitted", "--allow-dirty"]);
    project.opgen("upgrade --dry-run").ok();
    git("add dirty");
    git("commit -m first");
    let history = git("log --all --oneline --decorate");

    project.write("../beside-the-project.txt", "");
    project.opgen("upgrade").ok();
    project.refuses("upgrade", &["Makefile", "--allow-dirty"]);
    project.opgen("upgrade --allow-dirty").ok();
    assert_eq!(git("log --all --oneline --decorate"), history);
    assert_eq!(git("diff --cached"), "");
}
