//! The files of a project that has no API yet.

use super::{lockfile, vendored::Runtime};
use crate::{
    diagnostic::Result,
    model::config::Config,
    project::{Project, templates},
};

pub fn add(project: &mut Project) -> Result<()> {
    let runtime = Runtime::embedded()?;
    let lockfile = lockfile::render(&project.config.name, &runtime.version)?;
    project.write_new("Cargo.lock", &lockfile)?;
    for (path, text) in files(&project.config)? {
        project.scaffold(&path, &text)?;
    }
    project.vendor(&runtime.files)
}

/// Those that become the author's.
pub fn files(config: &Config) -> Result<Vec<(String, String)>> {
    let files = templates::render_folder("project", &templates::variables(config))?.into_iter();
    let placed = files.map(|(path, text)| match path.strip_prefix("chart/") {
        Some(path) => (format!("{}/{path}", config.chart_folder()), text),
        None => (path.to_owned(), text),
    });
    Ok(placed.collect())
}
