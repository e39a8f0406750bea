//! The two projects. They stay under `target/bench`, so that a second run builds only what changed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::support::{Outcome, Project, repository};

const KUBEBUILDER: &str = "sigs.k8s.io/kubebuilder/v4@v4.16.0";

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
}

impl Sides {
    pub fn build() -> Self {
        Self {
            ours: ours(),
            peer: LazyLock::new(peer),
        }
    }

    pub fn both(&self) -> [&Side; 2] {
        [&self.ours, &self.peer]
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

fn kept(name: &str, tool: Tool) -> Project {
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

/// The example, with a reconciler that also follows a Secret.
pub fn follower() -> Side {
    let (project, path) = (
        kept("bench-follower", Tool::Opgen),
        "src/controllers/my_app.rs",
    );
    if !project.read(path).contains("Follows<") {
        let parameter = "secrets: opgen_runtime::Follows<k8s_openapi::api::core::v1::Secret>,";
        project.replace(
            path,
            "    services: Owns",
            &format!("    {parameter}\n    services: Owns"),
        );
        let reading = "secrets.get(\"login\").await?;";
        project.replace(
            path,
            "    let deployment =",
            &format!("    {reading}\n    let deployment ="),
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
    let project = kept("myapp", Tool::Kubebuilder);
    project.write("api/v1/myapp_types.go", include_str!("go/myapp_types.go"));
    let controller = include_str!("go/myapp_controller.go");
    project.write("internal/controller/myapp_controller.go", controller);
    if !project.read("cmd/main.go").contains("Strip") {
        let healthz = "\"sigs.k8s.io/controller-runtime/pkg/healthz\"";
        let cache = healthz.replace("healthz", "cache");
        project.replace("cmd/main.go", healthz, &format!("{cache}\n{healthz}"));
        let stripping =
            "Cache: cache.Options{DefaultTransform: cache.TransformStripManagedFields()},";
        project.replace(
            "cmd/main.go",
            "ctrl.Options{",
            &format!("ctrl.Options{{\n{stripping}"),
        );
    }
    run(&project, "go", "mod tidy");
    run(&project, "make", "build");
    let mut release = command(&project, "go", "build -o bin/stripped");
    Outcome::of(release.args(["-ldflags=-s -w", "cmd/main.go"])).ok();
    Side {
        tool: Tool::Kubebuilder,
        executable: project.root.join("bin/stripped"),
        project,
    }
}
