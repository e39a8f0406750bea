//! Each frozen project, built as it is and again after today's `opgen upgrade`.

use std::{collections::BTreeMap, sync::LazyLock};

use crate::{releases::Release, support::operators::Built};

pub struct Upgrade {
    pub version: String,
    /// The files as the release left them, and the operator built from them.
    pub released: Built,
    /// The files after today's `opgen gen`, before any upgrade.
    pub regenerated: BTreeMap<String, String>,
    pub upgraded: Built,
}

/// One after another, as the projects have one name and share a target folder.
pub static UPGRADES: LazyLock<Vec<Upgrade>> =
    LazyLock::new(|| Release::all().into_iter().map(Upgrade::from).collect());

impl From<Release> for Upgrade {
    fn from(release: Release) -> Self {
        let project = release.project();
        // `build` passes --force, which would hide a refusal to open the project.
        project.opgen("gen").ok();
        let regenerated = project.files();
        let released = Built {
            executable: project.build(),
            project: release.project(),
        };
        project.opgen("upgrade").ok();
        project.backdate_runtime();
        Self {
            version: release.version,
            released,
            regenerated,
            upgraded: Built::new(project),
        }
    }
}
