//! The files of a project that has no API yet.

use super::{lockfile, vendored::Runtime};
use crate::{
    diagnostic::Result,
    model::config::Project,
    project::{Tree, templates},
};

pub fn add(tree: &mut Tree) -> Result<()> {
    let runtime = Runtime::embedded()?;
    let lockfile = lockfile::render(&tree.project.name, &runtime.version)?;
    tree.write_new("Cargo.lock", &lockfile)?;
    for (path, text) in files(&tree.project)? {
        tree.scaffold(&path, &text)?;
    }
    tree.vendor(&runtime.files)
}

/// Those that become the author's.
pub fn files(project: &Project) -> Result<Vec<(String, String)>> {
    let files = templates::render_folder("project", &templates::variables(project))?.into_iter();
    let placed = files.map(|(path, text)| match path.strip_prefix("chart/") {
        Some(path) => (format!("{}/{path}", project.chart_folder()), text),
        None => (path.to_owned(), text),
    });
    Ok(placed.collect())
}
