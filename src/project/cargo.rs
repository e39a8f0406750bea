//! Builds the operator and asks it to describe itself.

use std::{
    collections::BTreeSet,
    io::BufReader,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cargo_metadata::Message;
use opgen_control_plane::Tether;
use serde::Deserialize;

use crate::{
    diagnostic::{Context, Error, Result},
    model::{
        description::{self, Description},
        runtime_source::require_own_version,
    },
    system::disk,
};

pub struct Built {
    pub description: Description,
    pub executable: PathBuf,
    /// Every local file that went into the build; `None` if a build script may have read others.
    pub inputs: Option<BTreeSet<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Origin {
    format: u32,
    source_dir: Option<PathBuf>,
}

struct Artifacts {
    executable: PathBuf,
    /// The operator's, and that of its imported kinds.
    packages: BTreeSet<String>,
    inputs: Option<BTreeSet<PathBuf>>,
}

/// Which runtimes a build may use.
#[derive(Clone, Copy, PartialEq)]
enum Runtimes {
    OnlyOwn,
    AlsoOlder,
}

pub fn describe(root: &Path, binary: &str) -> Result<Built> {
    build_and_ask(root, binary, None, Runtimes::OnlyOwn)
}

/// The same for the export of an earlier commit, with `target` in place of the usual target folder.
pub fn describe_earlier(root: &Path, binary: &str, target: &Path) -> Result<Built> {
    build_and_ask(root, binary, Some(target), Runtimes::AlsoOlder)
}

fn build_and_ask(
    root: &Path,
    binary: &str,
    target: Option<&Path>,
    runtimes: Runtimes,
) -> Result<Built> {
    for _ in 0..2 {
        let artifacts = build(cargo(root, target), binary, runtimes)?;
        let json = ask(root, &artifacts.executable)?;
        let origin: Origin = parse(&json)?;
        if origin.format > description::FORMAT {
            let cause = "this project's runtime is newer than this opgen";
            return Err(Error::new(cause, "install a newer opgen"));
        }
        let is_here = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == root);
        if origin.source_dir.as_deref().is_none_or(is_here) {
            return Ok(Built {
                description: parse(&json)?,
                executable: artifacts.executable,
                inputs: artifacts.inputs,
            });
        }
        // cargo took another project's build for this one's.
        let mut clean = cargo(root, target);
        clean.args(["clean", "--quiet"]);
        clean.args(
            artifacts
                .packages
                .iter()
                .map(|package| format!("--package={package}")),
        );
        clean.status().context("cannot run cargo")?;
    }
    Err(Error::new(
        "cargo keeps producing the binary of another project of the same name",
        "give this one a target folder of its own with CARGO_TARGET_DIR",
    ))
}

/// The folder of the nearest workspace above `root`, unless that excludes it.
pub fn workspace_around(root: &Path) -> Option<PathBuf> {
    let (folder, workspace) = root.ancestors().skip(1).find_map(|folder| {
        let text = disk::read(&folder.join("Cargo.toml")).ok()??;
        let mut manifest: toml_edit::DocumentMut = text.parse().ok()?;
        Some((folder, manifest.remove("workspace")?))
    })?;
    let excluded = workspace.get("exclude").and_then(|entry| entry.as_array());
    let mut excluded = excluded
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.as_str());
    (!excluded.any(|member| root.starts_with(folder.join(member)))).then(|| folder.to_owned())
}

fn cargo(root: &Path, target: Option<&Path>) -> Command {
    let mut cargo = Command::new("cargo");
    for variable in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        cargo.envs(target.map(|folder| (variable, folder)));
    }
    cargo.current_dir(root).stdin(Stdio::null());
    cargo
}

/// cargo's progress and rustc's errors go straight to the terminal.
fn build(mut build: Command, binary: &str, runtimes: Runtimes) -> Result<Artifacts> {
    build.args(["build", "--message-format=json-render-diagnostics"]);
    let child = build.args(["--bin", binary]).stdout(Stdio::piped()).spawn();
    let mut child =
        child.context_and_cure("cannot run cargo", "install Rust, and put cargo on PATH")?;
    let tether = Tether::new(&child).context("cannot watch cargo")?;

    let mut built = None;
    let mut manifests = BTreeSet::new();
    let mut has_build_script = false;
    let mut packages = BTreeSet::new();
    let mut runtime_ids = Vec::new();
    let messages = child.stdout.take().map(BufReader::new).into_iter();
    for message in messages.flat_map(Message::parse_stream) {
        let Message::CompilerArtifact(artifact) = message.context("cannot follow cargo")? else {
            continue;
        };
        if artifact.target.name == "opgen_runtime" {
            runtime_ids.push(artifact.package_id.repr.clone());
        }
        if artifact.package_id.repr.starts_with("path+") {
            has_build_script |= artifact.target.is_custom_build();
            manifests.insert(artifact.manifest_path.into_std_path_buf());
            if artifact.executable.is_some()
                || artifact.target.src_path.ends_with("src/imported.rs")
            {
                packages.insert(artifact.package_id.repr);
            }
            built = artifact.executable.map(PathBuf::from).or(built);
        }
    }
    let succeeded = child.wait().context("cannot follow cargo")?.success();
    drop(tether);
    // This comes before the result of the build, as the wrong runtime may be why that failed.
    if runtimes == Runtimes::OnlyOwn {
        for id in runtime_ids {
            // cargo's ids end in `#VERSION` or `#NAME@VERSION`.
            let version = id.rsplit(['#', '@']).next().unwrap_or_default();
            require_own_version(version, "the project's build")?;
        }
    }
    let executable = built.filter(|_| succeeded).ok_or_else(|| {
        let cause = "the operator does not build, so nothing was written";
        Error::new(cause, "fix the errors above, then run `opgen gen` again")
    })?;
    let sources = disk::read(&executable.with_extension("d"))?.filter(|_| !has_build_script);
    Ok(Artifacts {
        inputs: sources.map(|rule| prerequisites(&rule).chain(manifests).collect()),
        executable,
        packages,
    })
}

/// The files on the right of the Makefile rule that cargo leaves beside an executable.
fn prerequisites(rule: &str) -> impl Iterator<Item = PathBuf> {
    let files = rule.split_once(": ").map_or("", |(_, files)| files);
    let files = files.trim_end().replace("\\ ", "\0");
    let files: Vec<PathBuf> = files
        .split(' ')
        .map(|file| file.replace('\0', " ").into())
        .collect();
    files.into_iter()
}

fn ask(root: &Path, executable: &Path) -> Result<String> {
    let mut operator = Command::new(executable);
    operator.arg("describe").current_dir(root);
    operator.env_remove("RUST_LOG").stderr(Stdio::inherit());
    let child = operator.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let child = child.context("cannot run the operator")?;
    let _tether = Tether::new(&child).context("cannot watch the operator")?;
    let output = child
        .wait_with_output()
        .context("cannot run the operator")?;
    if !output.status.success() {
        return Err(Error::new(
            "the operator failed to describe itself, so nothing was written",
            "see its message above; `main` must reach `Operator::run` without needing a cluster",
        ));
    }
    // The author's `main` may print before that.
    let output = String::from_utf8_lossy(&output.stdout);
    let line = output.lines().rfind(|line| line.starts_with("{\""));
    Ok(line.unwrap_or_default().to_owned())
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    let cure = "`main` must end by awaiting `Operator::run`";
    serde_json::from_str(json).context_and_cure("the operator gave no description", cure)
}
