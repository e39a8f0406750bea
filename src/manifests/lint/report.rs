//! Shows findings as the compiler shows errors.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::finding::{Finding, Place};
use crate::{
    diagnostic::{Error, Result},
    project::Project,
    rust::source::{Location, TypeIndex},
    system::ui,
};

/// Prints the findings that are not allowed, and fails if any is an error.
pub fn report(project: &Project, mut findings: Vec<Finding>) -> Result<()> {
    findings.retain(|it| !is_allowed(project, it));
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
    match findings.iter().filter(|it| !it.check.is_warning()).count() {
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

/// Where there is no CRD at all, there is nothing to let through.
fn is_allowed(project: &Project, finding: &Finding) -> bool {
    finding.crd.is_none_or(|crd| crd.error.is_none())
        && project.config.allows(finding.check, finding.crd)
}

fn in_file(project: &Project, path: &str, offset: usize) -> Result<Option<Location>> {
    Ok(project.staged.read(path)?.map(|text| Location {
        span: offset..offset + text[offset..].lines().next().map_or(0, str::len),
        path: path.to_owned(),
        text,
    }))
}

fn show(finding: &Finding, location: Option<&Location>) {
    let level = if finding.check.is_warning() {
        Level::WARNING
    } else {
        Level::ERROR
    };
    let snippet = location.map(|it| {
        let mark = AnnotationKind::Primary.span(it.span.clone());
        Snippet::source(&it.text).path(&it.path).annotation(mark)
    });
    let title = level
        .primary_title(&finding.message)
        .id(finding.check.name());
    let group = title
        .elements(snippet)
        .element(Level::HELP.message(&finding.cure));
    ui::rendered(&Renderer::styled().render(&[group]));
}
