//! Each frozen project, built as it is and again after today's `opgen upgrade`.

use std::{path::PathBuf, process::Command, sync::LazyLock};

use crate::{
    releases::Release,
    support::{operators::Built, *},
};

pub struct Upgrade {
    pub version: String,
    /// The files as the release left them, and the operator built from them.
    pub released: Built,
    pub upgraded: Built,
}

/// One after another, as the projects have one name and share a target folder.
pub static UPGRADES: LazyLock<Vec<Upgrade>> =
    LazyLock::new(|| Release::all().into_iter().map(Upgrade::from).collect());

impl From<Release> for Upgrade {
    fn from(release: Release) -> Self {
        let project = release.project();
        let released = Built {
            executable: build_with_cargo(&project),
            project,
        };
        let project = release.project();
        project.opgen("upgrade").ok();
        project.backdate_runtime();
        Self {
            version: release.version,
            released,
            upgraded: Built::new(project),
        }
    }
}

/// Today's opgen builds no older project. Returns a copy of the executable, as the next build replaces it.
fn build_with_cargo(project: &Project) -> PathBuf {
    project.run("cargo", "build --locked").ok();
    let built = repository()
        .join("target/projects/debug")
        .join(&project.name);
    let copy = project.root.with_extension("built");
    // A file that this process had written could still be open in another test's child, and not be runnable.
    Outcome::of(Command::new("cp").arg(built).arg(&copy)).ok();
    copy
}
