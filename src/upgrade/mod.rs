//! Carries the changes between the templates that a project has and today's into its files.

mod manifest;

use diffy::{ConflictStyle, DiffOptions, MergeOptions};

use crate::{
    diagnostic::{Context, Error, Result},
    scaffold,
    tree::Tree,
};

#[derive(Default)]
pub struct Report {
    /// The files that now hold conflict markers.
    pub conflicts: Vec<String>,
    /// Edited files that were left alone, each with its template's change as a diff.
    pub not_applied: Vec<(String, String)>,
}

pub fn apply(tree: &mut Tree) -> Result<Report> {
    let mut report = Report::default();
    for (path, fresh) in scaffold::project_files(&tree.project)? {
        let (base, current) = (tree.base(&path)?, tree.plan.read(&path)?);
        current
            .iter()
            .try_for_each(|it| require_settled(&path, it))?;
        let merged = match (base.as_deref(), current) {
            (Some(base), _) if base == fresh => continue,
            // The author deleted it.
            (Some(_), None) => None,
            (None, None) => Some(Ok(fresh.clone())),
            (Some(base), Some(current)) if path == "Cargo.toml" => {
                Some(manifest::merge(base, &current, &fresh)?)
            }
            (base, Some(current)) => Some(merge_lines(base.unwrap_or_default(), &current, &fresh)),
        };
        if let Some(Ok(text) | Err(text)) = &merged {
            tree.plan.write(&path, text)?;
        }
        tree.set_base(&path, &fresh)?;
        if let Some(Err(_)) = merged {
            report.conflicts.push(path);
        }
    }
    for (path, fresh) in scaffold::kind_files(&tree.project)? {
        refresh_code(tree, path, &fresh, &mut report)?;
    }
    tree.vendor(&scaffold::runtime()?)?;
    relock_runtime(tree)?;
    Ok(report)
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

/// `Err` holds the text with conflict markers.
type Merged = Result<String, String>;

fn merge_lines(base: &str, ours: &str, theirs: &str) -> Merged {
    let mut options = MergeOptions::new();
    options.set_conflict_style(ConflictStyle::Diff3);
    options.merge(base, ours, theirs)
}

fn require_settled(path: &str, text: &str) -> Result<()> {
    match text.lines().position(|line| line.starts_with("<<<<<<< ")) {
        None => Ok(()),
        Some(line) => Err(Error::new(
            format!("{path}:{}: this conflict is not settled", line + 1),
            "settle what lies between <<<<<<< and >>>>>>>, then run this again",
        )),
    }
}

/// Lets `cargo build --locked` work at once, unless the dependencies have changed too.
fn relock_runtime(tree: &mut Tree) -> Result<()> {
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
            package["version"] = toml_edit::value(scaffold::runtime_version()?);
        }
    }
    tree.plan.write("Cargo.lock", &lock.to_string())
}
