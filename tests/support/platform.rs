//! examples/platform-operator, made by its one command.

use std::{path::PathBuf, sync::LazyLock};

use serde_json::Value;

use super::{
    Outcome, Project,
    operators::{Built, custom},
    repository,
};

pub static PLATFORM: LazyLock<Built> = LazyLock::new(|| Built::new(create()));

pub fn example() -> PathBuf {
    repository().join("examples/platform-operator")
}

pub fn create() -> Project {
    let project = Project::empty("platform-operator");
    Outcome::of(project.command(example().join("create")).arg(&project.root)).ok();
    project
}

/// Downloads the crates that the example adds to a project, and builds nothing.
pub fn fetch_crates() {
    let script = std::fs::read_to_string(example().join("create")).unwrap();
    let project = Project::init("platform-crates", "");
    for add in script.lines().filter_map(|it| it.strip_prefix("cargo ")) {
        project.run("cargo", add).ok();
    }
    project.run("cargo", "fetch").ok();
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    custom("platform", kind, name, spec)
}

pub fn point_samples_at(project: &Project, postgres: &super::postgres::Postgres) {
    add_sample_login(postgres);
    let sample = "config/samples/platform_v1_postgresserver.yaml";
    let address = format!("127.0.0.1\n  port: {}", postgres.port);
    project.replace(sample, "localhost\n  port: 5432", &address);
}

/// Creates the superuser that the samples' Secret names.
pub fn add_sample_login(postgres: &super::postgres::Postgres) {
    postgres.sql("CREATE ROLE postgres LOGIN SUPERUSER PASSWORD 'example'");
}
