//! The frozen releases, and the comparison with what they recorded.
//!
//! A surface is a list of facts, one to a line. A released fact must stay. The exception is
//! `SUBJECT requires SOMETHING`, which may go, but may not be added to a released `SUBJECT`.

use std::{collections::BTreeSet, fs, path::PathBuf};

use crate::support::{Outcome, Project, repository};

pub type Facts = BTreeSet<String>;

pub const POLICY: &str = "What a release promised must keep working: see docs/compatibility.md.";

pub struct Release {
    pub version: String,
    folder: PathBuf,
}

impl Release {
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(repository().join("tests/fixtures/released")).unwrap();
        let mut releases: Vec<Self> = entries
            .map(Result::unwrap)
            .map(|entry| Self {
                version: entry.file_name().into_string().unwrap(),
                folder: entry.path(),
            })
            .filter(|it| it.version.starts_with(|c: char| c.is_ascii_digit()))
            .collect();
        assert!(!releases.is_empty(), "no release is frozen");
        releases.sort_by(|a, b| a.version.cmp(&b.version));
        releases
    }

    /// A copy of the project that this release made.
    pub fn project(&self) -> Project {
        let project = Project::empty("released-operator");
        let archive = self.folder.join("project.tar.gz");
        Outcome::of(project.command("tar").arg("-xzmf").arg(archive)).ok();
        project.backdate_runtime();
        project
    }

    pub fn recorded(&self, surface: &str) -> Facts {
        let path = self.record_path(surface);
        let text = fs::read_to_string(&path);
        let text = text.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert!(!text.trim().is_empty(), "{} is empty", path.display());
        text.lines().map(str::to_owned).collect()
    }

    fn record_path(&self, surface: &str) -> PathBuf {
        self.folder.join(format!("{surface}.txt"))
    }

    /// Only for `scripts/freeze-release`, and never over an existing record.
    fn record_if_asked(&self, surface: &str, current: &Facts) {
        let path = self.record_path(surface);
        if std::env::var_os("OPGEN_RECORD_SURFACE").is_some()
            && self.version == env!("CARGO_PKG_VERSION")
            && !path.exists()
        {
            let lines: String = current.iter().map(|fact| format!("{fact}\n")).collect();
            fs::write(path, lines).unwrap();
        }
    }
}

#[track_caller]
pub fn assert_kept(surface: &str, current: &Facts) {
    let mut report = String::new();
    for release in Release::all() {
        release.record_if_asked(surface, current);
        let breaks = breaks(&release.recorded(surface), current);
        if !breaks.is_empty() {
            let (version, list) = (&release.version, breaks.join("\n  "));
            report += &format!("{surface} breaks with release {version}:\n  {list}\n");
        }
    }
    assert!(report.is_empty(), "{report}{POLICY}");
}

pub fn breaks(released: &Facts, current: &Facts) -> Vec<String> {
    let subject = |fact: &str| Some(fact.split_once(" requires ")?.0.to_owned());
    let gone = released.difference(current);
    let gone = gone.filter(|fact| subject(fact).is_none());
    let added = current.difference(released);
    let demanded = added.filter(|fact| subject(fact).is_some_and(|it| released.contains(&it)));
    gone.map(|fact| format!("gone or changed: {fact}"))
        .chain(demanded.map(|fact| format!("newly demanded: {fact}")))
        .collect()
}
