//! Other people's repositories, odd paths and links.

use std::{fs, os::unix::fs::symlink};

use crate::support::*;

#[test]
fn a_project_works_in_a_workspace_and_a_repository_at_an_awkward_path() {
    let mut project = Project::empty("my répo 世界");
    let outer = "[workspace]\nresolver = \"3\"\nmembers = [\"crates/*\"]\n";
    project.write("Cargo.toml", outer);
    project.write(
        "crates/other/Cargo.toml",
        "[package]\nname = \"other\"\nedition = \"2024\"\n",
    );
    project.write("crates/other/src/lib.rs", "");
    project.run("git", "init").ok();
    let started = project.opgen("init crates/nested --kind MyApp").ok();
    assert_has(started.stderr, &["add \"crates/nested\" to `exclude`"]);
    assert_eq!(project.read("Cargo.toml"), outer);
    project.write(
        "Cargo.toml",
        &format!("{outer}exclude = [\"crates/nested\"]\n"),
    );
    project
        .run("cargo", "metadata --no-deps --format-version 1")
        .ok();

    project.root.push("crates/nested");
    project.name = "nested".to_owned();
    project.backdate_runtime();
    project.replace("src/api/apps/v1/my_app.rs", "How many pods", "So many pods");
    project.make("build-installer").ok();
    assert_has(project.read("dist/install.yaml"), &["So many pods"]);
    assert_has(project.opgen("gen").ok().stderr, &["Fresh"]);
    project.write("../../.cargo/config.toml", "# Applies here too.\n");
    assert_lacks(project.opgen("gen").ok().stderr, &["Fresh"]);
    project.opgen("upgrade --allow-dirty").ok();
    project.opgen("delete api --kind MyApp").ok();
}

#[test]
fn nothing_is_written_outside_the_project() {
    let project = Project::init("confined", "--kind MyApp");
    project.write("../outside/role.yaml", "# @generated\n");
    project.replace(
        ".opgen/state.json",
        "\"generated\": {",
        "\"generated\": {\"../outside/role.yaml\": \"0\",",
    );
    project.refuses("gen --force", &["outside the project"]);
    project.replace(".opgen/state.json", "../outside/role.yaml", "src/main.rs");
    project.opgen("gen --force").ok();
    assert_has(project.read("src/main.rs"), &["fn main"]);

    fs::remove_dir_all(project.root.join("tests")).unwrap();
    symlink("../outside", project.root.join("tests")).unwrap();
    project.refuses(
        "create api --kind Other",
        &["tests/other.rs", "outside the project"],
    );
}
