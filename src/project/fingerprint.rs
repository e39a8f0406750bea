//! Lets `gen` skip the build when nothing that feeds it has changed. In doubt, it builds.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::DESCRIPTION_FILE;
use crate::{
    diagnostic::Result,
    formats::{digest::hash, json::to_json},
    system::disk::{self, Change},
};

const FILE: &str = ".opgen/fingerprint";
const FOLDERS: [&str; 3] = ["src", "opgen-runtime/src", ".cargo"];
const FILES: [&str; 3] = ["build.rs", "opgen-runtime/Cargo.toml", DESCRIPTION_FILE];
/// cargo and rustup also look for these in every folder above the project.
const INHERITED: [&str; 5] = [
    "Cargo.toml",
    "Cargo.lock",
    ".cargo/config.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
];

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// What the last build read besides the usual files: path dependencies, included text.
    pub other_inputs: BTreeSet<PathBuf>,
    hash: String,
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
        for file in usual.iter().chain(&other_inputs) {
            let bytes = std::fs::read(file).ok();
            facts += &format!("{file:?} {:?}\n", bytes.as_ref().map(hash));
            let text = str::from_utf8(bytes.as_deref().unwrap_or_default());
            variables.extend(variables_in(text.unwrap_or_default()).map(str::to_owned));
        }
        for variable in variables {
            facts += &format!("{variable}={:?}\n", env::var_os(&variable));
        }
        Some(Self {
            other_inputs,
            hash: hash(facts),
        })
    }

    /// The stored fingerprint, if the project still matches it.
    pub fn if_current(root: &Path) -> Option<Self> {
        let text = disk::read(&root.join(FILE)).ok()??;
        let stored: Self = serde_json::from_str(&text).ok()?;
        Self::take(root, stored.other_inputs).filter(|now| now.hash == stored.hash)
    }

    /// Notes that the recorded description is that of the code as it is now.
    pub fn renew(root: &Path, inputs: BTreeSet<PathBuf>) -> Result<()> {
        let new = Self::take(root, inputs).map(|it| to_json(&it));
        let (old, new) = (None, new.transpose()?);
        match new {
            Some(_) => disk::apply(root, &[(FILE, &Change { old, new })]),
            None => Ok(()),
        }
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
