//! The project as it was at some commit, built apart from the working tree.

use opgen_control_plane::ScratchDir;

use super::{Build, Explained, cargo};
use crate::{
    diagnostic::{Context, Error, Result},
    model::config::{Config, PROJECT_FILE},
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
        let target = current.target_folder().join(TARGET_FOLDER);
        ui::status("Building", format!("the operator of commit {short}"));
        let built = cargo::describe_into(&root, &config.name, Some(&target)).map_err(|_| {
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
