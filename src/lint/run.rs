//! Runs the checks that a command asks for.

use super::{
    check::{Run, Subject},
    checks::{self, shapes},
    finding::{Finding, Flaw},
    report,
};
use crate::{
    crd::{VersionView, schema},
    diagnostic::{Error, Result, most_like},
    model::{
        config::{Config, PROJECT_FILE},
        description::Description,
    },
    project::Project,
};

/// Prints what the checks of a plain `gen` find, and fails if any of it is an error.
pub fn check_project(project: &Project, description: &Description) -> Result<()> {
    require_known_names(&project.config)?;
    let subject = Subject::new(project, description);
    let mut findings = Vec::new();
    for check in checks::ALL {
        findings.extend(match check.run {
            Run::EachVersion(find) => in_each_version(&subject, find),
            Run::Project(find) | Run::ProjectAndAfterEdits(find) => find(&subject)?,
            Run::ServerCheck(_) => Vec::new(),
        });
    }
    report::in_full(project, findings)
}

/// The same for the checks that `--server-check` adds.
pub fn ask_server(project: &Project, description: &Description) -> Result<()> {
    let subject = Subject::new(project, description);
    let mut findings = Vec::new();
    for check in checks::ALL {
        if let Run::ServerCheck(find) = check.run {
            findings.extend(find(&subject)?);
        }
    }
    report::in_full(project, findings)
}

/// Says what a `create` or a `delete` has left to do. No finding is an error yet, as the next command may cure it.
pub fn remind(project: &Project, description: &Description) -> Result<()> {
    let subject = Subject::new(project, description);
    for check in checks::ALL {
        if let Run::ProjectAndAfterEdits(find) = check.run {
            report::briefly(project, find(&subject)?);
        }
    }
    Ok(())
}

fn in_each_version<'a>(
    subject: &Subject<'a>,
    find: fn(VersionView) -> Vec<Flaw>,
) -> Vec<Finding<'a>> {
    let mut findings = Vec::new();
    for (crd, version) in &subject.versions {
        // A Rust type that has no schema also breaks the rules of schemas, and saying so would add nothing.
        let causes = shapes::flaws(crd);
        let is_explained = |flaw: &Flaw| {
            causes
                .iter()
                .any(|cause| schema::is_within(&flaw.path, &cause.path))
        };
        let flaws = find(VersionView::new(version)).into_iter();
        findings.extend(
            flaws
                .filter(|flaw| !is_explained(flaw))
                .map(|flaw| Finding::of(flaw, crd)),
        );
    }
    findings
}

/// A misspelt name allows nothing, though the author thinks it does.
fn require_known_names(config: &Config) -> Result<()> {
    let for_kinds = config.apis.iter().flat_map(|api| &api.allow);
    let mut allowed = config.allow.iter().chain(for_kinds);
    let Some(unknown) = allowed.find(|name| !checks::names().any(|known| known == *name)) else {
        return Ok(());
    };
    let cure = match most_like(unknown, checks::names()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!(
            "name one of these: {}",
            Vec::from_iter(checks::names()).join(", ")
        ),
    };
    let cause = format!("{PROJECT_FILE} allows {unknown:?}, which is not the name of a check");
    Err(Error::new(cause, cure))
}
