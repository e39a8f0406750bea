//! A project with its compiled operator, for the commands that run it.

use std::path::PathBuf;

use serde_json::Value;

use super::{StagedFiles, samples};
use crate::{
    diagnostic::Result,
    model::{config::Config, description::Description},
};

/// A project as it was last built.
pub struct Build {
    pub root: PathBuf,
    pub config: Config,
    pub description: Description,
    pub executable: PathBuf,
}

impl Build {
    pub fn account(&self) -> String {
        format!("{}-dev", self.config.name)
    }

    pub fn samples(&self) -> Result<Vec<Value>> {
        let files = samples::read(&StagedFiles::new(&self.root))?.into_iter();
        let objects = files.flat_map(|it| it.objects.unwrap_or_default());
        Ok(objects
            .filter(|it| it["metadata"]["name"].is_string())
            .collect())
    }
}
