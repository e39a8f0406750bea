//! What cargo makes of each source of the runtime.

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Makes the folder above `project` a git repository that has opgen's crates, and returns its URL.
fn repository_beside(project: &Project) -> String {
    project.copy_crates_beside();
    let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
    for step in ["init", "add crates", "commit --message=all"] {
        project.run("git", &format!("-C .. {identity} {step}")).ok();
    }
    format!("file://{}", project.root.parent().unwrap().display())
}

#[test]
fn the_authors_tools_leave_the_vendored_copy_alone() {
    let project = Project::init("left-alone", "");
    // rustfmt, rustc, clippy and rustdoc would each complain of this.
    let untidy = "/// [Nowhere]\npub fn  Untidy( ) -> u8 { return 1; }\n";
    let library = "opgen-runtime/testkit/src/lib.rs";
    project.write(library, &(project.read(library) + untidy));
    // Other projects share the build of the test kit, so the edited one needs a version of its own.
    let version = format!("version = \"{VERSION}+");
    project.replace(
        "opgen-runtime/testkit/Cargo.toml",
        &version,
        &format!("{version}untidy."),
    );
    let copy = || snapshot(&project.root.join("opgen-runtime"));
    let before = copy();

    project.run("cargo", "fmt --all").ok();
    let linted = project.run("cargo", "clippy --workspace --all-targets -- -D warnings");
    assert_lacks(linted.ok().stderr, &["warning"]);
    let mut rustdoc = project.command("cargo");
    rustdoc.env("RUSTDOCFLAGS", "-Dwarnings");
    let documented = Outcome::of(rustdoc.args(["doc", "--workspace", "--no-deps"])).ok();
    assert_lacks(documented.stderr, &["Documenting opgen-"]);
    assert_same_files(&copy(), &before, "the author's tools");
}

#[test]
fn cargo_fmt_works_in_a_project_below_another_workspace() {
    let project = Project::init("nested", "");
    project.write("../Cargo.toml", "[workspace]\n");
    project.run("cargo", "fmt --all --check").ok();
}

#[test]
fn gen_notices_an_edit_to_the_runtime_of_a_checkout() {
    let project = Project::empty("by-path");
    project.copy_crates_beside();
    project.opgen("init --kind MyApp --runtime-path ..").ok();
    let before = project.files();
    assert_lacks(project.opgen("gen").ok().stderr, &["Fresh"]);
    assert_same_files(&project.files(), &before, "the first build");
    assert_has(project.opgen("gen").ok().stderr, &["Fresh"]);

    let library = "../crates/opgen-runtime/src/lib.rs";
    project.write(
        library,
        &(project.read(library) + "compile_error!(\"edited\");"),
    );
    project.opgen("gen").failed(&["error: edited"]);
}

#[test]
fn a_project_on_git_builds_and_passes_its_unit_tests() {
    let project = Project::empty("by-git");
    let url = repository_beside(&project);
    project
        .opgen(&format!("init --kind MyApp --runtime-git {url}"))
        .ok();
    project.opgen("gen --check").ok();
    let tested = project.run("cargo", "test --locked --lib").ok();
    assert_has(tested.stdout, &["1 passed"]);
}

#[test]
fn gen_takes_a_runtime_by_version_and_refuses_that_of_another_release() {
    let project = Project::init("by-version", "--kind MyApp");
    project.copy_crates_beside();
    for path in ["opgen-runtime", "opgen-runtime/testkit"] {
        project.replace("Cargo.toml", &format!("path = {path:?}"), "version = \"0\"");
    }
    // Until the crates are published, a patch stands for the registry.
    let patches = ["opgen-runtime", "opgen-testkit"]
        .map(|name| format!("{name}.path = \"../crates/{name}\"\n"));
    project.write(
        ".cargo/config.toml",
        &format!("[patch.crates-io]\n{}", patches.concat()),
    );
    project.opgen("upgrade").ok();
    project.opgen("gen --check").ok();

    for (path, text) in snapshot(&project.root.join("../crates")) {
        if path.ends_with("Cargo.toml") {
            project.write(
                &format!("../crates/{path}"),
                &text.replace(VERSION, "0.99.0"),
            );
        }
    }
    project
        .opgen("gen --check")
        .failed(&["opgen-runtime 0.99.0", "only with its own runtime"]);
}
