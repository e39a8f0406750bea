//! Where a project takes the runtime from: `--runtime-git`, `--runtime-path`, a registry or its own copy.

use std::fs;

use toml_edit::DocumentMut;

use crate::support::*;

const GIT: &str = "--runtime-git https://git.example.com/opgen --runtime-rev v9";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const WORKFLOW: &str = ".github/workflows/ci.yml";

/// A project whose parent folder is a checkout of opgen.
fn in_checkout(flags: &str) -> Project {
    let project = Project::empty("sourced");
    project.copy_crates_beside();
    project.opgen(&format!("init --kind MyApp {flags}")).ok();
    project
}

/// One key of the dependency on the runtime, and the same key of that on the test kit.
fn dependency_keys(project: &Project, key: &str) -> [String; 2] {
    let manifest: DocumentMut = project.read("Cargo.toml").parse().unwrap();
    [
        &manifest["dependencies"]["opgen-runtime"],
        &manifest["dev-dependencies"]["opgen-testkit"],
    ]
    .map(|dependency| dependency[key].as_str().unwrap().to_owned())
}

fn has_vendored_copy(project: &Project) -> bool {
    project.root.join("opgen-runtime").exists()
}

#[test]
fn a_project_on_git_holds_no_source_of_opgens() {
    let project = in_checkout(GIT);
    assert!(!has_vendored_copy(&project));
    assert_eq!(
        dependency_keys(&project, "git"),
        ["https://git.example.com/opgen"; 2]
    );
    assert_eq!(dependency_keys(&project, "rev"), ["v9"; 2]);
}

#[test]
fn a_relative_path_is_written_as_seen_from_the_project() {
    let folder = Project::empty("typed-here");
    folder.copy_crates_beside();
    folder.opgen("init new/shop --runtime-path ..").ok();
    let manifest = folder.read("new/shop/Cargo.toml");
    assert_has(manifest, &["path = \"../../../crates/opgen-runtime\""]);
    assert!(!folder.root.join("new/shop/opgen-runtime").exists());
}

#[test]
fn an_upgrade_to_another_source_gives_what_init_writes_for_it() {
    let project = in_checkout("");
    let path = "--runtime-path ..";
    for flags in [GIT, path, "", path, GIT, ""] {
        let choice = if flags.is_empty() {
            "--runtime-vendored"
        } else {
            flags
        };
        project.opgen(&format!("upgrade {choice}")).ok();
        assert_same_files(&project.files(), &in_checkout(flags).files(), choice);
        assert_eq!(has_vendored_copy(&project), flags.is_empty());
    }
}

#[test]
fn an_upgrade_without_a_flag_keeps_the_source() {
    for flags in [GIT, "--runtime-path .."] {
        let project = in_checkout(flags);
        let before = project.files();
        project.opgen("upgrade").ok();
        assert_same_files(&project.files(), &before, flags);
    }
}

#[test]
fn an_upgrade_follows_a_registry_version_that_the_author_wrote() {
    let project = Project::init("from-registry", "--kind MyApp");
    project.replace(
        "Cargo.toml",
        "path = \"opgen-runtime\"",
        "version = \"0.1\"",
    );
    project.opgen("upgrade").ok();
    let exact = format!("={VERSION}");
    assert_eq!(dependency_keys(&project, "version"), [exact.as_str(); 2]);
    assert!(!has_vendored_copy(&project));
}

#[test]
fn an_edited_copy_is_not_given_up_for_another_source_without_force() {
    let project = Project::init("edited-copy", "");
    let library = "opgen-runtime/src/lib.rs";
    project.write(library, &format!("{}// Mine.\n", project.read(library)));
    project.refuses(&format!("upgrade {GIT}"), &["edited by hand", library]);
    project.opgen(&format!("upgrade {GIT} --force")).ok();
    assert!(!has_vendored_copy(&project));
}

#[test]
fn an_ejected_copy_is_not_given_up_for_another_source() {
    let project = Project::init("ejected-copy", "");
    project.write(
        "opgen.toml",
        &format!(
            "eject = [\"opgen-runtime\"]\n{}",
            project.read("opgen.toml")
        ),
    );
    project.refuses(&format!("upgrade {GIT} --force"), &["is ejected"]);
}

#[test]
fn the_copy_stays_while_another_crate_depends_on_it() {
    let project = Project::init("shared-copy", "");
    let manifest = "tools/probe/Cargo.toml";
    project.write(
        manifest,
        "[dependencies]\nopgen-runtime = { path = \"../../opgen-runtime\" }\n",
    );
    project.refuses(&format!("upgrade {GIT}"), &["still named in", manifest]);
    project.replace(
        manifest,
        "path = \"../../opgen-runtime\"",
        "version = \"*\"",
    );
    project.opgen(&format!("upgrade {GIT}")).ok();
}

#[test]
fn an_absolute_path_into_the_project_is_written_relative() {
    let project = in_checkout("");
    let inside = project.root.join("vendor");
    fs::create_dir(&inside).unwrap();
    fs::rename(project.root.join("../crates"), inside.join("crates")).unwrap();
    project
        .opgen(&format!("upgrade --runtime-path {}", inside.display()))
        .ok();
    assert_eq!(
        dependency_keys(&project, "path")[0],
        "vendor/crates/opgen-runtime"
    );
}

#[test]
fn a_fetched_runtime_is_locked_before_the_image_is_built() {
    for (flags, is_fetched) in [(GIT, true), ("", false)] {
        let project = in_checkout(flags);
        let mut make = project.command("make");
        let steps = Outcome::of(make.args(["--dry-run", "--silent", "docker-build"]))
            .ok()
            .stdout;
        assert_eq!(
            steps.starts_with("cargo update --workspace\n"),
            is_fetched,
            "{steps}"
        );
    }
}

#[test]
fn a_url_with_credentials_is_refused_without_showing_them() {
    let project = Project::empty("credentials");
    for user in ["me:hunter2", "hunter2"] {
        let outcome = project.opgen(&format!(
            "init --runtime-git https://{user}@example.com/opgen"
        ));
        assert_has(&outcome.stderr, &["holds credentials"]);
        assert!(!outcome.stderr.contains("hunter2"));
    }
    project
        .opgen("init --runtime-git ssh://git@example.com/opgen")
        .ok();
}

#[test]
fn a_checkout_of_another_release_is_refused() {
    let project = in_checkout("--runtime-path ..");
    project.replace("../crates/opgen-runtime/Cargo.toml", VERSION, "0.0.7");
    for command in ["upgrade", "init ../second --runtime-path .."] {
        project.refuses(
            command,
            &["opgen-runtime 0.0.7", "only with its own runtime"],
        );
    }
}

#[test]
fn a_source_that_cannot_work_is_refused() {
    let project = Project::empty("refused");
    for (flags, cause) in [
        ("--runtime-path missing", "cannot enter missing"),
        ("--runtime-path ..", "is not a checkout of opgen"),
        ("--runtime-git git@example.com:opgen.git", "is not a URL"),
        (
            "--runtime-git https://example.com/opgen --runtime-rev=",
            "is not a revision",
        ),
    ] {
        project.refuses(&format!("init {flags}"), &[cause]);
    }
}

#[test]
fn flags_that_contradict_each_other_are_wrong_usage() {
    let project = Project::init("contradicted", "");
    for flags in [
        "--runtime-rev v1",
        "--runtime-rev v1 --runtime-path ..",
        "--runtime-git https://example.com/a --runtime-path ..",
        "--runtime-vendored --runtime-path ..",
    ] {
        assert_eq!(
            project.opgen(&format!("upgrade {flags}")).code,
            Some(2),
            "{flags}"
        );
    }
}

#[test]
fn an_awkward_url_stays_text() {
    let url = "https://example.com/\"«name»\"$(x)\\#'";
    let project = in_checkout(&format!("--runtime-git {url}"));
    assert_eq!(dependency_keys(&project, "git"), [url; 2]);
}

#[test]
fn an_awkward_path_reaches_the_container_tool_as_text() {
    let project = Project::empty("awkward-path");
    project.copy_crates_beside();
    let checkout = "../it's \"a\" $(shell x) ${{ y }} `z` #1 «name»";
    fs::create_dir(project.root.join(checkout)).unwrap();
    let crates = project.root.join(checkout).join("crates");
    fs::rename(project.root.join("../crates"), crates).unwrap();
    let mut init = project.command(env!("CARGO_BIN_EXE_opgen"));
    Outcome::of(init.args(["init", "--runtime-path", checkout])).ok();

    let expected = format!("{checkout}/crates/opgen-runtime");
    assert_eq!(dependency_keys(&project, "path")[0], expected);
    let mut make = project.command("make");
    make.args(["--silent", "docker-build", "CONTAINER_TOOL=printf '%s\\n'"]);
    assert_has(
        Outcome::of(&mut make).ok().stdout,
        &[
            &format!("\nopgen-crates={checkout}/crates\n"),
            &format!("\nOPGEN_CHECKOUT={checkout}\n"),
        ],
    );
}

#[test]
fn every_job_of_the_workflow_first_makes_sure_of_the_checkout() {
    let project = in_checkout("--runtime-path ..");
    let workflow = yaml_documents(&project.read(WORKFLOW)).remove(0);
    for (name, job) in workflow["jobs"].as_object().unwrap() {
        let commands = items(&job["steps"])
            .iter()
            .filter_map(|step| step["run"].as_str());
        let mut commands = commands.filter(|command| !command.starts_with("rustup"));
        assert_eq!(commands.next(), Some("make opgen-checkout"), "{name}");
    }
}

#[test]
fn make_clones_a_checkout_that_is_missing() {
    let project = Project::empty("cloning");
    project.copy_crates_beside();
    fs::create_dir(project.root.join("../opgen")).unwrap();
    project.run("mv", "../crates ../opgen").ok();
    project.opgen("init --runtime-path ../opgen").ok();
    let identity = "-c user.name=test -c user.email=test@example.com";
    for step in ["init", "add .", "commit -m all", &format!("tag v{VERSION}")] {
        project
            .run("git", &format!("-C ../opgen {identity} {step}"))
            .ok();
    }
    project.run("make", "opgen-checkout").ok();

    project.run("mv", "../opgen ../origin").ok();
    project
        .run("make", "opgen-checkout OPGEN_GIT_URL=")
        .failed(&["OPGEN_GIT_URL"]);
    project
        .run("make", "opgen-checkout OPGEN_GIT_URL=../origin")
        .ok();
    assert!(
        project
            .root
            .join("../opgen/crates/opgen-runtime/Cargo.toml")
            .exists()
    );
}

#[test]
fn the_vendored_copy_has_opgens_licence() {
    let project = Project::init("licensed", "");
    let licence = fs::read_to_string(repository().join("LICENSE")).unwrap();
    assert!(project.read("opgen-runtime/LICENSE").ends_with(&licence));
}

#[test]
fn git_knows_only_the_vendored_copy_as_generated() {
    let project = Project::init("reviewed", "");
    project.run("git", "init").ok();
    let query = "check-attr linguist-generated opgen-runtime/testkit/src/lib.rs src/lib.rs";
    assert_eq!(
        project.run("git", query).ok().stdout,
        "opgen-runtime/testkit/src/lib.rs: linguist-generated: set\n\
         src/lib.rs: linguist-generated: unspecified\n"
    );
}
