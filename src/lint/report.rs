//! Shows findings as the compiler shows errors.

use annotate_snippets::{AnnotationKind, Renderer, Snippet};

use super::finding::{Finding, Level, Place};
use crate::{
    diagnostic::{Error, Result},
    project::Project,
    rust::source::{Location, TypeIndex},
    system::ui,
};

/// Prints the findings that are not allowed, and fails if any is an error.
pub fn in_full(project: &Project, mut findings: Vec<Finding>) -> Result<()> {
    findings.retain(|finding| !is_allowed(project, finding));
    if findings.is_empty() {
        return Ok(());
    }
    let types = TypeIndex::read(&project.staged)?;
    for finding in &findings {
        let location = match (&finding.place, finding.crd) {
            (Place::Field(path), Some(crd)) => types.locate(&crd.type_path, path),
            (Place::File(path, offset), _) => in_file(project, path, *offset)?,
            _ => None,
        };
        show(finding, location.as_ref());
    }
    match findings
        .iter()
        .filter(|finding| finding.lint.level == Level::Error)
        .count()
    {
        0 => Ok(()),
        count => Err(Error::new(
            format!(
                "found {count} {}, so nothing was written",
                if count == 1 { "error" } else { "errors" }
            ),
            "a check can be switched off in opgen.toml with `allow = [\"its-name\"]`, at the top or under one [[api]]",
        )),
    }
}

/// Prints one line for each finding that is not allowed, and an error as a mere note.
pub fn briefly(project: &Project, findings: Vec<Finding>) {
    for finding in findings
        .iter()
        .filter(|finding| !is_allowed(project, finding))
    {
        let line = format!("{}; {}", finding.message, finding.cure);
        match finding.lint.level {
            Level::Warning => ui::warning(line),
            Level::Error | Level::Note => ui::note(line),
        }
    }
}

/// Where there is no CRD at all, there is nothing to let through.
fn is_allowed(project: &Project, finding: &Finding) -> bool {
    finding.crd.is_none_or(|crd| crd.error.is_none())
        && project.config.allows(finding.lint.name, finding.crd)
}

fn in_file(project: &Project, path: &str, offset: usize) -> Result<Option<Location>> {
    Ok(project.staged.read(path)?.map(|text| Location {
        span: offset..offset + text[offset..].lines().next().map_or(0, str::len),
        path: path.to_owned(),
        text,
    }))
}

fn show(finding: &Finding, location: Option<&Location>) {
    let level = match finding.lint.level {
        Level::Error => annotate_snippets::Level::ERROR,
        Level::Warning => annotate_snippets::Level::WARNING,
        Level::Note => annotate_snippets::Level::NOTE,
    };
    let snippet = location.map(|location| {
        let mark = AnnotationKind::Primary.span(location.span.clone());
        Snippet::source(&location.text)
            .path(&location.path)
            .annotation(mark)
    });
    let title = level.primary_title(&finding.message).id(finding.lint.name);
    let group = title
        .elements(snippet)
        .element(annotate_snippets::Level::HELP.message(&finding.cure));
    ui::rendered(&Renderer::styled().render(&[group]));
}
