//! Finds the program, and reads the objects in files, folders and kustomizations.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use opgen_common::manifest::objects_in;
use opgen_control_plane::{Manifest, Program};

use crate::{
    diagnostic::{Context, Error, Result},
    project::Explained,
    system::disk,
};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Returns the file at `program` or, for a bare name, the first of that name on the `PATH`.
pub fn executable(folder: &Path, program: &Path) -> Result<PathBuf> {
    let is_bare = program.components().count() == 1;
    let search_path = std::env::var_os("PATH")
        .filter(|_| is_bare)
        .unwrap_or_default();
    let folders = [folder.to_owned()]
        .into_iter()
        .chain(std::env::split_paths(&search_path));
    let mut candidates = folders.map(|candidate| folder.join(candidate).join(program));
    candidates.find(|file| file.is_file()).ok_or_else(|| {
        Error::new(
            format!("there is no program {}", program.display()),
            "build the operator first; its arguments go after `--`",
        )
    })
}

pub fn read_all(folder: &Path, paths: &[PathBuf]) -> Result<Vec<Manifest>> {
    let mut all = Vec::new();
    for path in paths {
        all.extend(read(folder, path)?);
    }
    Ok(all)
}

fn read(folder: &Path, path: &Path) -> Result<Vec<Manifest>> {
    let name = path.display().to_string();
    let whole = folder.join(path);
    if !whole.exists() {
        return Err(Error::new(format!("there is no {name}"), "check the path"));
    }
    if whole.join("Chart.yaml").is_file() {
        return Err(Error::new(
            format!("{name} is a Helm chart"),
            "render it with `helm template --include-crds` into a file, and give that",
        ));
    }
    let manifests = if !whole.is_dir() {
        objects_of(&name, &disk::read(&whole)?.unwrap_or_default())?
    } else if KUSTOMIZATIONS.iter().any(|file| whole.join(file).is_file()) {
        objects_of(&name, &kustomized(&name, &whole)?)?
    } else {
        Manifest::read(folder, path).diagnosed()?
    };
    if manifests.is_empty() {
        return Err(Error::new(
            format!("{name} holds no object"),
            "give a file of YAML or JSON, or a folder of those",
        ));
    }
    Ok(manifests)
}

fn objects_of(name: &str, text: &str) -> Result<Vec<Manifest>> {
    let objects = objects_in(text).context_and_cure(format!("cannot read {name}"), "correct it")?;
    Ok(objects
        .into_iter()
        .map(|object| Manifest::new(name, object))
        .collect())
}

fn kustomized(name: &str, folder: &Path) -> Result<String> {
    let mut kustomize = Command::new(Program::Kubectl.path().explained("cannot get kubectl")?);
    let output = kustomize
        .arg("kustomize")
        .arg(folder)
        .output()
        .context("cannot run kubectl")?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(
            format!(
                "cannot build the kustomization in {name}: {}",
                complaint.trim()
            ),
            "correct it, or give the files that hold the objects",
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
