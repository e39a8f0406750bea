//! Runs `opgen verify`, and reads its JSON.

use serde_json::Value;

use super::{Outcome, Project, assert_has, items};

pub struct Verified {
    pub report: Value,
    outcome: Outcome,
}

/// The shop of tests/fixtures/zoo, which makes the mistake that `BUG` names.
pub fn zoo(name: &str) -> Project {
    let project = Project::init(name, "--kind Shop --template blank");
    project.overlay("zoo");
    project.opgen("gen").ok();
    project
}

/// Makes the project a repository with one commit, for `--against HEAD`.
pub fn commit(project: &Project) {
    let author = "-c user.name=test -c user.email=test@example.com";
    for command in ["init", "add --all", &format!("{author} commit -m first")] {
        project.run("git", command).ok();
    }
}

#[track_caller]
pub fn verify(project: &Project, bug: &str, arguments: &str) -> Verified {
    let mut command = project.command(crate::opgen_executable());
    command.args(["verify", "--output=json"]).env("BUG", bug);
    let outcome = Outcome::of(command.args(arguments.split_whitespace()));
    let report: Value = outcome.stdout.parse().expect(&outcome.stderr);
    let verified = Verified { report, outcome };
    let has_passed = verified.report["passed"] == true;
    assert_eq!(verified.outcome.code, Some(i32::from(!has_passed)));
    for row in items(&verified.report["checks"]) {
        assert!(!items(&row["evidence"]).is_empty(), "{row} has no evidence");
    }
    verified
}

impl Verified {
    /// The checks that have that verdict.
    pub fn named(&self, verdict: &str) -> String {
        let rows = items(&self.report["checks"]).iter();
        let rows = rows.filter(|it| it["verdict"] == verdict);
        Vec::from_iter(rows.map(|it| it["name"].as_str().unwrap())).join(" ")
    }

    /// Empty if there is no such row.
    pub fn evidence(&self, name: &str) -> String {
        let rows = items(&self.report["checks"]).iter();
        let lines = rows.filter(|it| it["name"] == name);
        let lines = lines.flat_map(|it| items(&it["evidence"]));
        lines
            .map(|it| format!("{}\n", it.as_str().unwrap()))
            .collect()
    }

    /// Each with the name of its check.
    pub fn findings(&self) -> Vec<(&str, &Value)> {
        let rows = items(&self.report["checks"]).iter();
        let findings = rows.flat_map(|row| {
            let name = row["name"].as_str().unwrap();
            items(&row["findings"]).iter().map(move |it| (name, it))
        });
        findings.collect()
    }

    #[track_caller]
    pub fn fails(self, checks: &str) -> Self {
        assert_eq!(self.named("failed"), checks, "{self}");
        assert_eq!(self.report["passed"], checks.is_empty(), "{self}");
        self
    }

    /// No check fails, and the run does not pass either.
    #[track_caller]
    pub fn judges_nothing(self) -> Self {
        assert_eq!(self.named("failed"), "", "{self}");
        assert_eq!(self.report["passed"], false, "{self}");
        assert_has(&self.outcome.stderr, &["judged nothing"]);
        self
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        self.fails("")
    }
}

impl std::fmt::Display for Verified {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{}\n{}",
            self.outcome.stderr, self.outcome.stdout
        )
    }
}
