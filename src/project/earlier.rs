//! The project as it was at some commit, built apart from the working tree.

use std::path::Path;

use opgen_control_plane::ScratchDir;
use toml_edit::DocumentMut;

use super::{Build, Explained, cargo};
use crate::{
    diagnostic::{Context, Error, Result},
    model::{
        config::{Config, PROJECT_FILE},
        runtime_source::RuntimeSource,
    },
    system::{disk, git, ui},
};

/// In one target folder, cargo would take either build for the other, and later run the wrong one.
const TARGET_FOLDER: &str = "opgen-against";

pub struct EarlierBuild {
    pub build: Build,
    _files: ScratchDir,
}

impl EarlierBuild {
    pub fn of(current: &Build, commit: &str) -> Result<Self> {
        let short = commit.get(..12).unwrap_or(commit);
        let files = ScratchDir::new().explained("cannot make a temporary folder")?;
        let root = git::export(&current.root, commit, files.path())?;
        let Some(config) = disk::read(&root.join(PROJECT_FILE))? else {
            return Err(Error::new(
                format!("commit {short} has no {PROJECT_FILE} in this folder"),
                "name a commit that has the project",
            ));
        };
        let config = Config::parse(&config)?;
        let root = root.canonicalize().context("cannot enter the export")?;
        borrow_missing_checkout(&root, &current.root)?;
        let target = current.target_folder().join(TARGET_FOLDER);
        ui::status("Building", format!("the operator of commit {short}"));
        let built = cargo::describe_earlier(&root, &config.name, &target).map_err(|_| {
            Error::new(
                format!("the operator of commit {short} does not build, or describe itself"),
                "see the errors above, and name another commit; submodules are not exported",
            )
        })?;
        let mut description = built.description;
        description.normalize();
        let build = Build {
            root,
            config,
            description,
            executable: built.executable,
            original: None,
        };
        Ok(Self {
            build,
            _files: files,
        })
    }
}

/// A checkout of opgen outside the repository is not in the export, so the export has to use it where it is.
fn borrow_missing_checkout(export: &Path, working_tree: &Path) -> Result<()> {
    let file = export.join("Cargo.toml");
    // cargo is about to report whatever is wrong with this file.
    let Ok(mut manifest) = disk::read(&file)?
        .unwrap_or_default()
        .parse::<DocumentMut>()
    else {
        return Ok(());
    };
    let Ok(RuntimeSource::Checkout(folder)) = RuntimeSource::read(&manifest) else {
        return Ok(());
    };
    if export.join(&folder).join("crates").is_dir() {
        return Ok(());
    }
    RuntimeSource::checkout(&working_tree.join(folder))?.write(&mut manifest);
    std::fs::write(file, manifest.to_string()).context("cannot write to the export")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The source that an export has afterwards, if it names the checkout `../opgen`.
    fn source_of_export(has_checkout: bool) -> RuntimeSource {
        let folder = tempfile::tempdir().unwrap();
        let export = folder.path().join("shop");
        std::fs::create_dir(&export).unwrap();
        if has_checkout {
            std::fs::create_dir_all(folder.path().join("opgen/crates")).unwrap();
        }
        let file = export.join("Cargo.toml");
        let manifest = "[dependencies]\nopgen-runtime.path = '../opgen/crates/opgen-runtime'";
        std::fs::write(&file, manifest).unwrap();
        borrow_missing_checkout(&export, Path::new("/code/shop")).unwrap();
        RuntimeSource::read(&std::fs::read_to_string(file).unwrap().parse().unwrap()).unwrap()
    }

    #[test]
    fn a_checkout_that_the_commit_holds_is_used() {
        let expected = RuntimeSource::Checkout("../opgen".to_owned());
        assert_eq!(source_of_export(true), expected);
    }

    #[test]
    fn a_checkout_that_the_commit_lacks_is_taken_from_beside_the_working_tree() {
        let expected = RuntimeSource::Checkout("/code/shop/../opgen".to_owned());
        assert_eq!(source_of_export(false), expected);
    }
}
