//! Carries the changes between the templates that a project has and today's into its files.

mod cargo_toml;
mod dependents;
mod lines;
mod runtime;
mod steps;

use diffy::DiffOptions;

use super::imported_crate;
use crate::{
    diagnostic::{Error, Result},
    model::runtime_source::RuntimeSource,
    project::Project,
    rust::source,
    scaffold,
};
use lines::Merged;
pub use steps::steps_for;

#[derive(Default)]
pub struct Report {
    /// The files that did not merge, each with its text with conflict markers. None is written yet.
    pub conflicts: Vec<(String, String)>,
    /// Edited files that were left alone, each with its template's change as a diff.
    pub not_applied: Vec<(String, String)>,
}

/// Without a `new_source`, the project keeps taking its runtime from where it does.
pub fn apply(project: &mut Project, new_source: Option<RuntimeSource>) -> Result<Report> {
    let source = runtime::replace(project, new_source)?;
    let mut report = Report::default();
    for (path, fresh) in scaffold::project_files(project, &source)? {
        match merge_file(project, &path, &fresh)? {
            Some(Ok(text)) => project.staged.write(&path, &text)?,
            Some(Err(text)) => report.conflicts.push((path.clone(), text)),
            None => {}
        }
        project.set_base(&path, &fresh)?;
    }
    for (path, fresh) in scaffold::kind_files(project)? {
        refresh_code(project, path, &fresh, &mut report)?;
    }
    imported_crate::follow_dependencies(project)?;
    Ok(report)
}

/// `None` if the file stays as it is.
fn merge_file(project: &Project, path: &str, fresh: &str) -> Result<Option<Merged>> {
    let base = project.base(path)?;
    if base.as_deref() == Some(fresh) {
        let current = project.staged.read(path).ok().flatten();
        return Ok(current.filter(|text| lines::has_conflict(text)).map(Err));
    }
    let Some(current) = project.staged.read(path)? else {
        // With a base, the author deleted it.
        return Ok(base.is_none().then(|| Ok(fresh.to_owned())));
    };
    let base = base.unwrap_or_default();
    let merge = |current: &str| match path {
        "Cargo.toml" => cargo_toml::merge(&base, current, fresh),
        // What opgen inserted is no edit, and must not conflict with the lines beside it.
        "src/lib.rs" => Ok(lines::merge(
            &source::with_insertions(&base, current)?,
            current,
            &source::with_insertions(fresh, current)?,
        )),
        _ => Ok(lines::merge(&base, current, fresh)),
    };
    if !lines::has_conflict(&current) {
        return merge(&current).map(Some);
    }
    // An interrupted run of this upgrade left it, if the template's side has nothing more to get.
    let theirs = lines::template_side(&current);
    if merge(&theirs)? == Ok(theirs) {
        return Ok(Some(Err(current)));
    }
    Err(Error::new(
        format!("{path} still has a conflict from an earlier upgrade"),
        "settle what lies between <<<<<<< and >>>>>>>, then run this again",
    ))
}

/// A merge that happens to be clean could still change what edited code means, so there is none.
fn refresh_code(
    project: &mut Project,
    path: String,
    fresh: &str,
    report: &mut Report,
) -> Result<()> {
    let Some(base) = project.base(&path)?.filter(|base| base != fresh) else {
        return Ok(());
    };
    project.set_base(&path, fresh)?;
    let moved = path
        .strip_suffix(".rs")
        .map(|stem| format!("{stem}/mod.rs"));
    for path in [Some(path), moved].into_iter().flatten() {
        match project.staged.read(&path)? {
            Some(current) if current == base || current == fresh => {
                project.staged.write(&path, fresh)?
            }
            Some(_) => {
                let mut diff = DiffOptions::new();
                diff.set_original_filename("old template");
                diff.set_modified_filename("new template");
                let change = diff.create_patch(&base, fresh).to_string();
                report.not_applied.push((path, change));
            }
            None => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::config::Config;

    fn project_with(
        folder: &tempfile::TempDir,
        path: &str,
        base: Option<&str>,
        current: Option<&str>,
    ) -> Project {
        let config = Config::parse("name = 'demo'\ndomain = 'io'").unwrap();
        let mut project = Project::create(folder.path(), config).unwrap();
        if let Some(base) = base {
            project.set_base(path, base).unwrap();
        }
        project
            .staged
            .set_exact(path, current.map(str::to_owned))
            .unwrap();
        project
    }

    #[test]
    fn a_project_file_gets_the_change_of_its_template() {
        let marked = |new| lines::merge("old\n", "mine\n", new).unwrap_err();
        let interrupted = marked("new\n");
        let earlier = marked("older\n");
        let refusal = "Makefile still has a conflict from an earlier upgrade";
        for (base, current, expected) in [
            (
                Some("old\n"),
                Some("old\n"),
                Ok(Some(Ok("new\n".to_owned()))),
            ),
            (
                Some("old\n"),
                Some("\u{feff}old\r\n"),
                Ok(Some(Ok("new\n".to_owned()))),
            ),
            (None, None, Ok(Some(Ok("new\n".to_owned())))),
            (Some("old\n"), None, Ok(None)),
            (Some("new\n"), Some("mine\n"), Ok(None)),
            (
                Some("old\n"),
                Some("mine\n"),
                Ok(Some(Err(interrupted.clone()))),
            ),
            (
                Some("old\n"),
                Some(&interrupted),
                Ok(Some(Err(interrupted.clone()))),
            ),
            (Some("old\n"), Some(&earlier), Err(refusal.to_owned())),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let project = project_with(&folder, "Makefile", base, current);
            let merged = merge_file(&project, "Makefile", "new\n").map_err(|error| error.cause);
            assert_eq!(merged, expected, "{base:?} and {current:?}");
        }
    }

    #[test]
    fn the_code_of_a_kind_is_replaced_only_if_it_is_unedited() {
        for (current, expected, reported) in [
            (Some("a\nb\nold\n"), Some("a\nb\nnew\n"), 0),
            (Some("mine\nb\nold\n"), Some("mine\nb\nold\n"), 1),
            (None, None, 0),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let mut report = Report::default();
            let mut project = project_with(&folder, "a.rs", Some("a\nb\nold\n"), current);
            refresh_code(&mut project, "a.rs".to_owned(), "a\nb\nnew\n", &mut report).unwrap();
            assert_eq!(project.staged.read("a.rs").unwrap().as_deref(), expected);
            assert_eq!(report.not_applied.len(), reported, "{current:?}");
        }
    }
}
