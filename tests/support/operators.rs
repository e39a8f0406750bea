//! The operators under test: generated, edited as an author would, and built once for each suite.

use std::{path::PathBuf, sync::LazyLock};

use serde_json::{Value, json};

use super::{Project, Running, Space, fixture};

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

/// The Ledgers of the fault campaign, and kinds with unusual CRDs or children.
pub static ANNEX: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init("annex-operator", "");
    project.overlay("annex");
    Built::new(project)
});

/// An operator for `render` and `plan`, whose Shows each name something to do.
pub static STUDIO: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init("studio-operator", "");
    project.overlay("studio");
    let crates =
        "[dependencies]\nclap = { version = \"4\", default-features = false }\nhttp = \"1\"";
    project.replace("Cargo.toml", "[dependencies]", crates);
    Built::new(project)
});

/// An operator of an imported kind that has no spec and no status. `BUG` names what it does.
pub fn notices(name: &str) -> Project {
    let project = Project::init(name, "");
    let crd = fixture("notice-crd.yaml");
    project
        .opgen(&format!("create api --from-crd {}", crd.display()))
        .ok();
    project.overlay("notices");
    project
}

pub fn show(name: &str, action: &str) -> Value {
    custom("studio", "Show", name, json!({"action": action}))
}

pub fn login(password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password}})
}

pub fn roster(name: &str, spec: Value) -> Value {
    custom("annex", "Roster", name, spec)
}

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

/// Gives a Trial a script that stops between `before` and `after`, and waits until it has.
pub fn pause(space: &Space, operator: &Running, name: &str, before: &[&str], after: &[&str]) {
    let step = format!("pause-until {name}-resumes");
    space.apply(&trial(name, &[before, &[&step], after].concat()));
    operator.wait_for_log(&format!("paused until there is a Secret {name}-resumes"));
}

pub fn resume(space: &Space, name: &str) {
    space.run(&format!("create secret generic {name}-resumes"));
}

pub fn config_map(name: &str, value: &str) -> Value {
    let metadata = json!({"name": name});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}})
}

pub fn apply(child: &Value) -> String {
    format!("apply {child}")
}

/// The example after [`evolve`].
pub static HOOKS: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init("hooks", "--kind MyApp");
    evolve(&project);
    Built::new(project)
});

/// Follows docs/versions.md: a stored v2 that renames `image`. Then adds admission webhooks.
pub fn evolve(project: &Project) {
    let [v1, v2] = ["v1", "v2"].map(|it| format!("src/api/apps/{it}/my_app.rs"));
    project.opgen("create api --kind MyApp --version v2").ok();
    project
        .opgen("create webhook --kind MyApp --conversion --spoke v1")
        .ok();
    project.replace(&v2, "pub image:", "pub container_image:");
    let conversion = "src/webhooks/my_app/conversion_v1.rs";
    project.replace(
        conversion,
        " image: from.spec.image",
        " container_image: from.spec.image",
    );
    project.replace(
        conversion,
        " image: from.spec.image",
        " image: from.spec.container_image",
    );
    project.replace(
        "config/samples/apps_v2_myapp.yaml",
        "image:",
        "containerImage:",
    );
    project.replace(&v2, "    storage = false,\n", "");
    project.replace(
        &v1,
        "version = \"v1\",",
        "version = \"v1\",\n    storage = false,\n    deprecated,",
    );
    project.replace(
        "src/controllers/my_app.rs",
        "apps::v1::my_app",
        "apps::v2::my_app",
    );
    project.replace(
        "src/controllers/my_app.rs",
        "spec.image",
        "spec.container_image",
    );

    project
        .opgen("create webhook --kind MyApp --defaulting --programmatic-validation")
        .ok();
    project
        .opgen("create webhook --group core --kind Pod --defaulting")
        .ok();
    project.overlay("hooks");
}
