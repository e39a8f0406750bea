//! Carries the changes between the templates that a project has and today's into its files.

mod cargo_toml;
mod lines;

use diffy::DiffOptions;

use crate::{
    diagnostic::{Context, Error, Result},
    project::Tree,
    rust::source,
    scaffold,
};
use lines::Merged;

#[derive(Default)]
pub struct Report {
    /// The files that did not merge, each with its text with conflict markers. None is written yet.
    pub conflicts: Vec<(String, String)>,
    /// Edited files that were left alone, each with its template's change as a diff.
    pub not_applied: Vec<(String, String)>,
}

pub fn apply(tree: &mut Tree) -> Result<Report> {
    let mut report = Report::default();
    for (path, fresh) in scaffold::project_files(&tree.project)? {
        match merge_file(tree, &path, &fresh)? {
            Some(Ok(text)) => tree.plan.write(&path, &text)?,
            Some(Err(text)) => report.conflicts.push((path.clone(), text)),
            None => {}
        }
        tree.set_base(&path, &fresh)?;
    }
    for (path, fresh) in scaffold::kind_files(&tree.project)? {
        refresh_code(tree, path, &fresh, &mut report)?;
    }
    let runtime = scaffold::Runtime::embedded()?;
    tree.vendor(&runtime.files)?;
    relock_runtime(tree, &runtime.version)?;
    Ok(report)
}

/// `None` if the file stays as it is.
fn merge_file(tree: &Tree, path: &str, fresh: &str) -> Result<Option<Merged>> {
    let base = tree.base(path)?;
    if base.as_deref() == Some(fresh) {
        let current = tree.plan.read(path).ok().flatten();
        return Ok(current.filter(|it| lines::has_conflict(it)).map(Err));
    }
    let Some(current) = tree.plan.read(path)? else {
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
fn refresh_code(tree: &mut Tree, path: String, fresh: &str, report: &mut Report) -> Result<()> {
    let Some(base) = tree.base(&path)?.filter(|base| base != fresh) else {
        return Ok(());
    };
    tree.set_base(&path, fresh)?;
    let moved = path
        .strip_suffix(".rs")
        .map(|stem| format!("{stem}/mod.rs"));
    for path in [Some(path), moved].into_iter().flatten() {
        match tree.plan.read(&path)? {
            Some(current) if current == base || current == fresh => {
                tree.plan.write(&path, fresh)?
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

/// Lets `cargo build --locked` work at once, unless the dependencies have changed too.
fn relock_runtime(tree: &mut Tree, version: &str) -> Result<()> {
    let Some(text) = tree.plan.read("Cargo.lock")? else {
        return Ok(());
    };
    let lock = text.parse::<toml_edit::DocumentMut>();
    let cure = "restore it from version control, or delete it";
    let mut lock = lock.context_and_cure("cannot read Cargo.lock", cure)?;
    let packages = lock
        .get_mut("package")
        .and_then(|it| it.as_array_of_tables_mut());
    for package in packages.into_iter().flat_map(|it| it.iter_mut()) {
        let manifest = match package.get("name").and_then(|it| it.as_str()) {
            Some("opgen-runtime") => "opgen-runtime/Cargo.toml",
            Some("opgen-testkit") => "opgen-runtime/testkit/Cargo.toml",
            _ => continue,
        };
        if !tree.project.is_ejected(manifest) {
            package["version"] = toml_edit::value(version);
        }
    }
    tree.plan.write("Cargo.lock", &lock.to_string())
}
