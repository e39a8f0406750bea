//! A project with its compiled operator, for the commands that run it.

use std::path::{Path, PathBuf};

use opgen_control_plane::{Curable, Fixtures, Manifest, ScratchDir};

use super::{StagedFiles, samples};
use crate::{
    diagnostic::{Context, Error, Result},
    model::{config::Config, description::Description},
};

/// A project as it was last built.
pub struct Build {
    pub root: PathBuf,
    pub config: Config,
    pub description: Description,
    pub executable: PathBuf,
    /// Where the executable was built, if that is now a copy.
    pub original: Option<PathBuf>,
}

impl Build {
    pub fn account(&self) -> String {
        format!("{}-dev", self.config.name)
    }

    /// cargo's.
    pub fn target_folder(&self) -> &Path {
        let built = self.original.as_ref().unwrap_or(&self.executable);
        built.ancestors().nth(2).unwrap_or(&self.root)
    }

    /// Runs a copy for as long as the result lives, so that another build cannot change the operator.
    pub fn pin(&mut self) -> Result<ScratchDir> {
        let folder = ScratchDir::new().explained("cannot make a temporary folder")?;
        let copy = folder.path().join(&*self.config.name);
        std::fs::copy(&self.executable, &copy).context("cannot copy the operator")?;
        self.original = Some(std::mem::replace(&mut self.executable, copy));
        Ok(folder)
    }

    /// Without those that are fixtures too, which may be somebody's own objects.
    pub fn samples(&self) -> Result<Vec<Manifest>> {
        let fixtures = self.fixtures()?;
        let files = samples::read(&StagedFiles::new(&self.root))?.into_iter();
        let samples = files.flat_map(|file| {
            let objects = file.objects.unwrap_or_default().into_iter();
            objects.map(move |object| Manifest::new(&file.path, object))
        });
        let is_fixture = |sample: &Manifest| {
            fixtures
                .iter()
                .any(|fixture| fixture.is_same_object(sample))
        };
        Ok(samples
            .filter(|sample| !sample.name().is_empty() && !is_fixture(sample))
            .collect())
    }

    pub fn fixtures(&self) -> Result<Fixtures> {
        Fixtures::read(&self.root).diagnosed()
    }
}

/// The control plane's errors, with their causes and any cure.
pub trait Explained<T>: Sized {
    fn diagnosed(self) -> Result<T>;

    /// Says what failed, unless the error has a cure and so speaks for itself.
    fn explained(self, what: &str) -> Result<T> {
        self.diagnosed().map_err(|mut error| {
            if error.cure.is_none() {
                error.cause = format!("{what}: {}", error.cause);
            }
            error
        })
    }
}

impl<T> Explained<T> for anyhow::Result<T> {
    fn diagnosed(self) -> Result<T> {
        self.map_err(|error| {
            let curable = error.downcast_ref::<Curable>();
            let causes = error
                .chain()
                .map(|link| match link.downcast_ref::<Curable>() {
                    Some(curable) => curable.cause.clone(),
                    None => link.to_string(),
                });
            Error {
                cause: Vec::from_iter(causes).join(": ").trim_end().to_owned(),
                cure: curable.map(|curable| curable.cure.clone()),
            }
        })
    }
}
