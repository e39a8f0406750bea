//! Lets `gen` skip the build when nothing that feeds it has changed. In doubt, it builds.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{DESCRIPTION_FILE, StagedFiles};
use crate::{
    diagnostic::Result,
    formats::{digest::hash, json::to_json},
    system::disk::{self, Change},
};

const FILE: &str = ".opgen/fingerprint";
/// These are known before any build. A runtime that is not vendored is among the inputs that a build reports.
const FOLDERS: [&str; 4] = [
    "src",
    "opgen-runtime/src",
    "opgen-runtime/common/src",
    ".cargo",
];
const FILES: [&str; 4] = [
    "build.rs",
    "opgen-runtime/Cargo.toml",
    "opgen-runtime/common/Cargo.toml",
    DESCRIPTION_FILE,
];
/// cargo and rustup also look for these in every folder above the project.
const INHERITED: [&str; 5] = [
    "Cargo.toml",
    "Cargo.lock",
    ".cargo/config.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
];

#[derive(Serialize, Deserialize)]
pub struct Fingerprint {
    /// What the last build read besides the usual files: path dependencies, included text.
    other_inputs: BTreeSet<PathBuf>,
    hash: String,
    /// The hash of each input that exists.
    #[serde(skip)]
    files: BTreeMap<PathBuf, String>,
}

impl Fingerprint {
    pub fn take(root: &Path, inputs: BTreeSet<PathBuf>) -> Option<Self> {
        let mut usual: BTreeSet<PathBuf> = FILES.iter().map(|file| root.join(file)).collect();
        for folder in root.ancestors() {
            usual.extend(INHERITED.map(|file| folder.join(file)));
        }
        for folder in FOLDERS {
            usual.extend(disk::files_under(&root.join(folder)).ok()?);
        }
        let other_inputs = &inputs - &usual;
        let mut facts = format!("{} {root:?}", env!("CARGO_PKG_VERSION"));
        let mut variables = BTreeSet::from(["RUSTFLAGS".to_owned()]);
        let mut files = BTreeMap::new();
        for file in usual.iter().chain(&other_inputs) {
            let bytes = std::fs::read(file).ok();
            files.extend(bytes.as_ref().map(|bytes| (file.clone(), hash(bytes))));
            facts += &format!("{file:?} {:?}\n", files.get(file));
            let text = str::from_utf8(bytes.as_deref().unwrap_or_default());
            variables.extend(variables_in(text.unwrap_or_default()).map(str::to_owned));
        }
        for variable in variables {
            facts += &format!("{variable}={:?}\n", env::var_os(&variable));
        }
        Some(Self {
            other_inputs,
            hash: hash(facts),
            files,
        })
    }

    /// With the `inputs` of a build that began at `started`, just after this was taken. `None` if a file was
    /// saved meanwhile, as it may or may not be in the build.
    pub fn after_build(
        self,
        root: &Path,
        inputs: BTreeSet<PathBuf>,
        started: SystemTime,
    ) -> Option<Self> {
        let now = Self::take(root, inputs)?;
        let is_older = |file: &PathBuf| {
            let modified = file.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|time| time < started)
        };
        let usual = now
            .files
            .iter()
            .filter(|(file, _)| !now.other_inputs.contains(*file));
        (usual.eq(&self.files) && now.other_inputs.iter().all(is_older)).then_some(now)
    }

    /// The stored fingerprint, if the project still matches it.
    pub fn if_current(root: &Path) -> Option<Self> {
        let text = disk::read(&root.join(FILE)).ok()??;
        let stored: Self = serde_json::from_str(&text).ok()?;
        Self::take(root, stored.other_inputs).filter(|now| now.hash == stored.hash)
    }

    /// Notes that the recorded description is that of this code with the `saved` changes, unless somebody else has
    /// changed it too.
    pub fn renew(mut self, saved: &StagedFiles) -> Result<()> {
        let Some(now) = Self::take(saved.root(), self.other_inputs) else {
            return Ok(());
        };
        for (path, change) in saved.changes() {
            let file = saved.root().join(path);
            match change
                .new
                .as_ref()
                .filter(|_| now.files.contains_key(&file))
            {
                Some(text) => self.files.insert(file, hash(text)),
                None => self.files.remove(&file),
            };
        }
        if now.files == self.files {
            now.record(saved.root())
        } else {
            Ok(())
        }
    }

    pub fn record(&self, root: &Path) -> Result<()> {
        let old = None;
        let new = Some(to_json(self)?);
        disk::apply(root, &[(FILE, &Change { old, new })])
    }
}

/// The names in `env!("...")` and `option_env!("...")`, less those that cargo sets itself.
fn variables_in(source: &str) -> impl Iterator<Item = &str> {
    let macros = source.match_indices('!').map(|(at, _)| source.split_at(at));
    let uses = macros.filter(|(before, _)| before.ends_with("env"));
    let names = uses.filter_map(|(_, rest)| rest.split('"').nth(1));
    names.filter(|name| !name.starts_with("CARGO_") && !name.contains(['=', '\0']))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_variables_that_a_build_reads_are_found() {
        let source =
            r#"é!("A") env!("B") option_env!( "C" ) env!("CARGO_PKG_NAME") !env("D") env!"#;
        assert_eq!(Vec::from_iter(super::variables_in(source)), ["B", "C"]);
    }
}
