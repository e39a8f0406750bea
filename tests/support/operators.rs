//! The operators under test: generated, edited as an author would, and built once for each suite.

use std::{path::PathBuf, sync::LazyLock};

use serde_json::{Value, json};

use super::Project;

pub struct Built {
    pub project: Project,
    pub executable: PathBuf,
}

impl Built {
    pub fn new(project: Project) -> Self {
        Self {
            executable: project.build(),
            project,
        }
    }
}

/// The example, unedited.
pub static MYAPP: LazyLock<Built> =
    LazyLock::new(|| Built::new(Project::init("plain-operator", "--kind MyApp")));

/// The worked example of docs/multi-component.md.
pub static DATABASE: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init(
        "database-operator",
        "--group db --kind Cluster --template blank",
    );
    project
        .opgen("create api --kind Component --template blank")
        .ok();
    project.overlay("database");
    Built::new(project)
});

/// An operator whose `Trial` objects each hold a script of what to do.
pub static LAB: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init("lab-operator", "");
    project.overlay("lab");
    Built::new(project)
});

pub fn myapp(name: &str, spec: Value) -> Value {
    custom("apps", "MyApp", name, spec)
}

pub fn custom(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    let version = format!("{group}.example.com/v1");
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Each step is a verb, a space and its argument.
pub fn trial(name: &str, script: &[&str]) -> Value {
    custom("lab", "Trial", name, json!({"script": script}))
}

pub fn config_map(name: &str, value: &str) -> Value {
    let metadata = json!({"name": name});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}})
}

pub fn apply(child: &Value) -> String {
    format!("apply {child}")
}
