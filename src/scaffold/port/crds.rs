//! Finds the CRDs that a project ships.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{kustomization::Kustomization, tree::Tree};
use crate::{
    crd::{self, CrdView},
    diagnostic::{Result, listed},
    formats::yaml,
    system::{disk, ui},
};

const USUAL_FOLDER: &str = "config/crd/bases";

/// Those of kubebuilder's folder with its patches, or else those of the folders that seem to be for them. Any others
/// are named.
pub(super) fn find(tree: &Tree) -> Result<Vec<Value>> {
    let kustomization = Kustomization::read(&tree.root.join("config/crd"))?;
    let mut usual = disk::files_under(&tree.root.join(USUAL_FOLDER))?;
    usual.extend(kustomization.resources().filter(|file| file.is_file()));
    let mut crds = distinct(read(&usual, Expect::Crds)?);
    let mut known = HashSet::<String>::from_iter(crds.iter().map(|crd| CrdView::new(crd).name()));
    if !crds.is_empty() {
        kustomization.patch(&mut crds)?;
    }
    let mut by_likelihood: BTreeMap<_, Vec<PathBuf>> = BTreeMap::new();
    for file in tree.files.iter().filter(|file| !usual.contains(file)) {
        let inside = file.strip_prefix(&tree.root).unwrap_or(file);
        by_likelihood
            .entry(unlikelihood(inside))
            .or_default()
            .push(file.clone());
    }
    let mut left_out = Vec::new();
    for files in by_likelihood.values() {
        if !crds.is_empty() {
            for (file, crd) in read(files, Expect::Nothing)? {
                let name = CrdView::new(&crd).name();
                if known.insert(name.clone()) {
                    left_out.push(format!("{name}, in {}", tree.path_of(file)));
                }
            }
            continue;
        }
        let found = read(files, Expect::Anything)?;
        let mut folders = Vec::from_iter(found.iter().filter_map(|(file, _)| file.parent()));
        folders.dedup();
        for folder in folders {
            ui::status("Found", format!("CRDs in {}", folder.display()));
        }
        crds = distinct(found);
        known.extend(crds.iter().map(|crd| CrdView::new(crd).name()));
    }
    if !left_out.is_empty() {
        ui::note(format!(
            "these CRDs seem not to be the project's own; `opgen create api --from-crd` adds one:{}",
            listed(left_out)
        ));
    }
    Ok(crds)
}

/// What it means that a file cannot be read.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    /// It is an error.
    Crds,
    /// It is a template or a patch, but may hide a CRD.
    Anything,
    /// The CRDs have been found elsewhere.
    Nothing,
}

fn unlikelihood(file: &Path) -> u8 {
    let folders = file
        .parent()
        .into_iter()
        .flatten()
        .map(|folder| folder.to_string_lossy());
    let has = |words: &[&str]| folders.clone().any(|folder| words.contains(&&*folder));
    match (
        has(&["example", "examples", "docs", "samples"]),
        has(&["crd", "crds"]),
    ) {
        (false, true) => 0,
        (false, false) => 1,
        (true, _) => 2,
    }
}

fn read(files: &[PathBuf], expect: Expect) -> Result<Vec<(&Path, Value)>> {
    let mut crds = Vec::new();
    for file in files.iter().filter(|file| yaml::is_manifest(file)) {
        let text = match disk::read(file) {
            Err(_) if expect != Expect::Crds => continue,
            text => text?.unwrap_or_default(),
        };
        if !text.contains("CustomResourceDefinition") || has_no_whole_crd(&text) {
            continue;
        }
        match crd::parse(&file.display().to_string(), &text) {
            Ok(found) => crds.extend(found.into_iter().map(|crd| (file.as_path(), crd))),
            Err(error) if expect == Expect::Crds => return Err(error),
            Err(_) if expect == Expect::Nothing => {}
            Err(error) => ui::note(format!("passed over, as {}", error.cause)),
        }
    }
    Ok(crds)
}

/// Such as a kustomization, or the `_.yaml` that controller-gen writes for a package with no group.
fn has_no_whole_crd(text: &str) -> bool {
    let is_whole = |crd: &Value| {
        crd["kind"] == "CustomResourceDefinition" && !CrdView::new(crd).kind().is_empty()
    };
    yaml::objects(text).is_ok_and(|objects| !objects.iter().any(is_whole))
}

/// The first of each name.
fn distinct(found: Vec<(&Path, Value)>) -> Vec<Value> {
    let mut kept: Vec<(&Path, Value)> = Vec::new();
    for (file, crd) in found {
        let name = CrdView::new(&crd).name();
        match kept
            .iter()
            .find(|(_, other)| CrdView::new(other).name() == name)
        {
            None => kept.push((file, crd)),
            Some((first, other)) if other["spec"] != crd["spec"] => ui::warning(format!(
                "{name} is taken from {}, and differs in {}",
                first.display(),
                file.display()
            )),
            Some(_) => {}
        }
    }
    kept.into_iter().map(|(_, crd)| crd).collect()
}
