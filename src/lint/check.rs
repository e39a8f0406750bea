//! What a check is, and what it gets to look at.

use serde_json::Value;

use super::finding::{Finding, Flaw, Lint};
use crate::{
    crd::VersionView,
    diagnostic::Result,
    manifests::refined,
    model::description::{Crd, Description},
    project::Project,
};

pub struct Check {
    /// Every lint that it may report.
    pub lints: &'static [Lint],
    pub run: Run,
}

/// What a check looks at, and when.
pub enum Run {
    /// Each version of each CRD, in `gen` and when a CRD is imported.
    EachVersion(fn(VersionView) -> Vec<Flaw>),
    /// The whole project, in `gen`.
    Project(ProjectCheck),
    /// The same, and also after `create` and `delete`, which may leave the author something to do.
    ProjectAndAfterEdits(ProjectCheck),
    /// The whole project, only in `gen --server-check`.
    ServerCheck(ProjectCheck),
}

pub type ProjectCheck = for<'a> fn(&Subject<'a>) -> Result<Vec<Finding<'a>>>;

pub struct Subject<'a> {
    pub project: &'a Project,
    pub description: &'a Description,
    /// Each version whose CRD could be derived, with the entry of `versions` that `gen` would write for it.
    pub versions: Vec<(&'a Crd, Value)>,
}

impl<'a> Subject<'a> {
    /// `description` must be normalized, so that the versions of a kind lie side by side.
    pub fn new(project: &'a Project, description: &'a Description) -> Self {
        let derived = description.crds.iter().filter(|crd| crd.error.is_none());
        let versions = derived.map(|crd| (crd, refined(&project.config, crd)));
        Self {
            project,
            description,
            versions: versions.collect(),
        }
    }
}
