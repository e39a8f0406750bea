//! The two projects. They stay under `target/bench`, so that a second run builds only what changed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::support::{KUBEBUILDER, Outcome, Project, repository};

/// With this variable, each reconcile takes 50 ms longer.
pub const SLOW: &str = "BENCH_SLOW";
/// With this one, each reads the Secret `login`, and runs again when that changes.
pub const FOLLOWING: &str = "BENCH_FOLLOWING";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Opgen,
    Kubebuilder,
}

pub struct Side {
    pub tool: Tool,
    pub project: Project,
    /// A stripped release build.
    pub executable: PathBuf,
}

pub struct Sides {
    pub ours: Side,
    /// Some sections do without it.
    peer: LazyLock<Side>,
    variant: LazyLock<Side>,
}

impl Sides {
    pub fn build() -> Self {
        Self {
            ours: ours(),
            peer: LazyLock::new(peer),
            variant: LazyLock::new(variant),
        }
    }

    pub fn both(&self) -> [&Side; 2] {
        [&self.ours, &self.peer]
    }

    /// Operators that heed [`SLOW`] and [`FOLLOWING`].
    pub fn variants(&self) -> [&Side; 2] {
        [&self.variant, &self.peer]
    }
}

impl Tool {
    /// `init` and `create api`, as each tool's quick start has them.
    pub fn scaffold(self, project: &Project) {
        let program = match self {
            Self::Opgen => env!("CARGO_BIN_EXE_opgen").into(),
            Self::Kubebuilder => folder().join("kubebuilder"),
        };
        for arguments in [
            "init --domain example.com --repo example.com/myapp",
            "create api --group apps --version v1 --kind MyApp --resource --controller",
        ] {
            run(project, &program, arguments);
        }
    }
}

pub fn command(project: &Project, program: impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = project.command(program);
    // Without cgo, as kubebuilder's Dockerfile builds.
    command.env("CGO_ENABLED", "0").env("GOBIN", folder());
    command.args(arguments.split_whitespace());
    command
}

pub fn run(project: &Project, program: impl AsRef<Path>, arguments: &str) {
    Outcome::of(&mut command(project, program, arguments)).ok();
}

fn folder() -> PathBuf {
    repository().join("target/bench")
}

pub fn kept(name: &str, tool: Tool) -> Project {
    let mut project = Project::empty(name);
    let (new, root) = (project.root.clone(), folder().join(name));
    if !root.exists() {
        tool.scaffold(&project);
        fs::create_dir_all(folder()).expect("cannot create target/bench");
        Outcome::of(Command::new("mv").args([&new, &root])).ok();
    }
    project.root = root;
    project
}

fn ours() -> Side {
    released(kept("bench-operator", Tool::Opgen))
}

fn variant() -> Side {
    let project = kept("bench-variant", Tool::Opgen);
    let path = "src/controllers/my_app.rs";
    if !project.read(path).contains("Follows<") {
        let parameter = "secrets: opgen_runtime::Follows<k8s_openapi::api::core::v1::Secret>,";
        project.replace(
            path,
            "services: Owns",
            &format!("{parameter} services: Owns"),
        );
        let more = format!(
            "if std::env::var_os({SLOW:?}).is_some() {{ tokio::time::sleep(std::time::Duration::from_millis(50)).await; }}
            if std::env::var_os({FOLLOWING:?}).is_some() {{ secrets.get(\"login\").await?; }}"
        );
        project.replace(
            path,
            "let deployment =",
            &format!("{more} let deployment ="),
        );
    }
    let side = released(project);
    side.project.opgen("gen").ok();
    side
}

fn released(project: Project) -> Side {
    project.opgen("upgrade --allow-dirty").ok();
    run(&project, "cargo", "build --release");
    Side {
        tool: Tool::Opgen,
        executable: repository()
            .join("target/projects/release")
            .join(&project.name),
        project,
    }
}

fn peer() -> Side {
    run(
        &Project::empty("tools"),
        "go",
        &format!("install {KUBEBUILDER}"),
    );
    let project = go_project("myapp");
    run(&project, "make", "build");
    let mut release = command(&project, "go", "build -o bin/stripped");
    Outcome::of(release.args(["-ldflags=-s -w", "cmd/main.go"])).ok();
    Side {
        tool: Tool::Kubebuilder,
        executable: project.root.join("bin/stripped"),
        project,
    }
}

/// kubebuilder's scaffold with the example's job.
pub fn go_project(name: &str) -> Project {
    let project = kept(name, Tool::Kubebuilder);
    project.write("api/v1/myapp_types.go", include_str!("go/myapp_types.go"));
    let controller = include_str!("go/myapp_controller.go");
    project.write("internal/controller/myapp_controller.go", controller);
    if !project
        .read("cmd/main.go")
        .contains("LeaderElectionNamespace")
    {
        let healthz = "\"sigs.k8s.io/controller-runtime/pkg/healthz\"";
        let cache = healthz.replace("healthz", "cache");
        project.replace("cmd/main.go", healthz, &format!("{cache}\n{healthz}"));
        let options = "ctrl.Options{
            Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
            LeaderElectionNamespace: \"default\",
            LeaderElectionReleaseOnCancel: true,";
        project.replace("cmd/main.go", "ctrl.Options{", options);
    }
    run(&project, "go", "mod tidy");
    project
}
