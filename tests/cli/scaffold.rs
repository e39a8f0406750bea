use crate::support::*;

const EXAMPLE: &str = "--domain example.com --group apps --version v1 --kind MyApp";

#[test]
fn one_command_writes_the_example_without_cargo() {
    let parent = Project::empty("parent");
    parent.copy_crates_beside();
    let mut init = parent.command(env!("CARGO_BIN_EXE_opgen"));
    init.env("PATH", "")
        .args(["init", "../myapp-operator", "--runtime-path", ".."]);
    Outcome::of(init.args(EXAMPLE.split(' '))).ok();
    assert_is_the_example(&snapshot(&parent.root.join("../myapp-operator")));
}

#[test]
fn two_commands_with_defaults_write_the_same() {
    let project = Project::empty("myapp-operator");
    project.copy_crates_beside();
    project
        .opgen("init --runtime-path .. --repo myapp-operator --multigroup")
        .ok();
    project
        .opgen("-C src create api --kind MyApp --make=false")
        .ok();
    assert_is_the_example(&project.files());
}

#[test]
fn the_authors_rust_is_under_250_lines() {
    let sources = snapshot(&repository().join("generated-example/src"));
    // Tests do not count, here as in tests/.
    let code = sources
        .values()
        .flat_map(|it| it.split("\n/// `cargo test --lib`").next());
    let lines: usize = code.map(|it| it.lines().count()).sum();
    assert!(lines < 250, "{lines}");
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
