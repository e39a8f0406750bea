//! The files of a project that has no API yet.

use super::{lockfile, vendored::Runtime};
use crate::{
    diagnostic::Result,
    project::{Project, templates},
};

pub fn add(project: &mut Project) -> Result<()> {
    let runtime = Runtime::embedded()?;
    let lockfile = lockfile::render(&project.config.name, &runtime.version)?;
    project.write_new("Cargo.lock", &lockfile)?;
    project.vendor(&runtime.files)?;
    for (path, text) in files(project)? {
        project.scaffold(&path, &text)?;
    }
    Ok(())
}

/// Those that become the author's.
pub fn files(project: &Project) -> Result<Vec<(String, String)>> {
    let files = templates::render_folder("project", &project.variables())?.into_iter();
    let placed = files.map(|(path, text)| match path.strip_prefix("chart/") {
        Some(path) => (format!("{}/{path}", project.config.chart_folder()), text),
        None => (path.to_owned(), text),
    });
    Ok(placed.collect())
}
