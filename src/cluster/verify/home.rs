//! A home folder for a program under test.

use std::{fs, os::unix::fs::symlink, path::Path};

use opgen_control_plane::ScratchDir;

use crate::{
    diagnostic::{Context, Result},
    project::Explained,
};

/// It links to all that the user's home has, as an interpreter may need its packages there. But its
/// `.kube/config` is the test cluster's, because many programs read that file whatever `KUBECONFIG` says.
pub struct Home(ScratchDir);

impl Home {
    pub fn new() -> Result<Self> {
        let home = Self(ScratchDir::new().explained("cannot make a temporary folder")?);
        let what = "cannot make a home folder for the operator";
        fs::create_dir(home.path().join(".kube")).context(what)?;
        let real = std::env::home_dir().and_then(|real| fs::read_dir(real).ok());
        for entry in real.into_iter().flatten().flatten() {
            if entry.file_name() != ".kube" {
                symlink(entry.path(), home.path().join(entry.file_name())).context(what)?;
            }
        }
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn set_kubeconfig(&self, kubeconfig: &Path) -> Result<()> {
        let copied = fs::copy(kubeconfig, self.path().join(".kube/config"));
        copied
            .map(drop)
            .context("cannot give the operator its kubeconfig")
    }
}
