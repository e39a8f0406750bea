use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

use super::{
    assert_has,
    local::{Kubectl, Program, ScratchDir},
    opgen_executable, repository,
    tier::CargoGuard,
};

/// A folder with, usually, a generated project in it. Projects share one target folder, so those
/// that are built side by side need distinct names.
pub struct Project {
    pub root: PathBuf,
    pub name: String,
    kubeconfig: PathBuf,
    // Dropped before the folder that it looks in.
    cargo_guard: CargoGuard,
    scratch: ScratchDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn failed(self, parts: &[&str]) -> Self {
        assert_ne!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        assert_has(format!("{}{}", self.stdout, self.stderr), parts);
        self
    }
}

impl Project {
    pub fn empty(name: &str) -> Self {
        let scratch = ScratchDir::new().unwrap();
        let root = scratch.path().join(name);
        fs::create_dir_all(&root).unwrap();
        // A file, so that kubectl cannot remember versions that a test has removed.
        fs::write(scratch.path().join("kube-cache"), "").unwrap();
        Self {
            root,
            name: name.to_owned(),
            kubeconfig: scratch.path().join("no-cluster"),
            cargo_guard: CargoGuard::new(scratch.path()),
            scratch,
        }
    }

    pub fn init(name: &str, flags: &str) -> Self {
        let project = Self::empty(name);
        project.opgen(&format!("init {flags}")).ok();
        project.backdate_runtime();
        project
    }

    /// The runtime's version holds a hash of its source, so one build of it can serve all projects.
    pub fn backdate_runtime(&self) {
        for path in snapshot(&self.root.join("opgen-runtime")).keys() {
            let file = File::open(self.root.join("opgen-runtime").join(path)).unwrap();
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
            file.set_modified(long_ago).unwrap();
        }
    }

    /// Makes the folder above the project a checkout of opgen, as it is for `generated-example/`.
    pub fn copy_crates_beside(&self) {
        for (path, text) in snapshot(&repository().join("crates")) {
            self.write(&format!("../crates/{path}"), &text);
        }
    }

    /// Makes every later command use this cluster. Until then they have none.
    pub fn on(mut self, cluster: &Kubectl) -> Self {
        self.kubeconfig = cluster.kubeconfig().to_owned();
        self
    }

    /// Copies a fixture over the project, as an author's edits.
    pub fn overlay(&self, fixture: &str) {
        for (path, text) in snapshot(&repository().join("tests/fixtures").join(fixture)) {
            self.write(&path, &text);
        }
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let opgen_folder = opgen_executable().parent().unwrap().to_owned();
        let inherited = std::env::var_os("PATH").unwrap();
        let mut command = Command::new(program.as_ref());
        let path = (self.cargo_guard.arm(&mut command).into_iter())
            .chain([opgen_folder])
            .chain(std::env::split_paths(&inherited));
        // What cargo sets for this test would make build scripts rerun in the project's build.
        for (name, _) in std::env::vars() {
            if name.starts_with("CARGO_PKG_")
                || name.starts_with("CARGO_MANIFEST_")
                || name == "OUT_DIR"
            {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&self.root)
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("CARGO_TARGET_DIR", repository().join("target/projects"))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.scratch.path().join("kube-cache"))
            // An author has neither. The second would hide a missing feature of k8s-openapi.
            .env_remove("MAKEFLAGS")
            .env_remove("K8S_OPENAPI_ENABLED_VERSION");
        // Builds give way to the clusters and operators of other tests, which have deadlines.
        if std::env::var_os("RUSTC_WRAPPER").is_none() {
            command.env("RUSTC_WRAPPER", "nice");
        }
        command
    }

    /// `arguments` are split at spaces.
    pub fn run(&self, program: impl AsRef<Path>, arguments: &str) -> Outcome {
        Outcome::of(self.command(program).args(arguments.split_whitespace()))
    }

    pub fn opgen(&self, arguments: &str) -> Outcome {
        self.run(opgen_executable(), arguments)
    }

    pub fn make(&self, arguments: &str) -> Outcome {
        let kubectl = Program::Kubectl.path().unwrap();
        let mut make = self.command("make");
        Outcome::of(
            make.env("KUBECTL", kubectl)
                .args(arguments.split_whitespace()),
        )
    }

    /// `CHART` in the arguments stands for the project's.
    pub fn helm(&self, helm: Program, arguments: &str) -> Outcome {
        let chart = format!("charts/{}", self.name);
        self.run(helm.path().unwrap(), &arguments.replace("CHART", &chart))
    }

    /// Runs an opgen command that must fail with a cause and a cure, and change nothing.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, parts: &[&str]) {
        let before = snapshot(self.scratch.path());
        let outcome = self
            .opgen(arguments)
            .failed(parts)
            .failed(&["error", "help: "]);
        assert_eq!(outcome.code, Some(1));
        assert!(
            snapshot(self.scratch.path()) == before,
            "`{arguments}` changed files"
        );
    }

    pub fn lint(&self) {
        self.run("cargo", "fmt --all --check").ok();
        self.run("cargo", "clippy --locked --all-targets -- -D warnings")
            .ok();
    }

    /// Runs a full `gen`, and returns a copy of the executable that it built.
    pub fn build(&self) -> PathBuf {
        self.opgen("gen --force").ok();
        let copy = tempfile::Builder::new()
            .tempdir_in(self.scratch.path())
            .unwrap();
        let copy = copy.keep().join(&self.name);
        // Through `cp`: a file that this process has open for writing may be inherited by a child
        // of another test, and then cannot be run.
        let built = repository().join("target/projects/debug").join(&self.name);
        Outcome::of(Command::new("cp").arg(built).arg(&copy)).ok();
        copy
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert_has(&text, &[old]);
        self.write(path, &text.replacen(old, new, 1));
    }

    /// Every file that git would track.
    pub fn files(&self) -> BTreeMap<String, String> {
        snapshot(&self.root)
    }
}

pub fn snapshot(root: &Path) -> BTreeMap<String, String> {
    let ignored = ["target", "dist", ".git", "fingerprint", "kube-cache"];
    let walk = walkdir::WalkDir::new(root).into_iter();
    let walk = walk
        .filter_entry(|it| it.depth() == 0 || !ignored.iter().any(|name| it.file_name() == *name));
    let files = walk
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file());
    files
        .map(|file| {
            let path = file.path().strip_prefix(root).unwrap();
            let text = String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
            (path.to_str().unwrap().to_owned(), text)
        })
        .collect()
}
