//! The files of a project that has no API yet.

use toml_edit::DocumentMut;

use super::{lockfile, vendored::Runtime};
use crate::{
    diagnostic::{Context, Result},
    model::runtime_source::{OWN_VERSION, RuntimeSource},
    project::{Project, templates},
};

pub fn add(project: &mut Project, source: &RuntimeSource) -> Result<()> {
    let mut runtime_version = OWN_VERSION.to_owned();
    if *source == RuntimeSource::Vendored {
        let runtime = Runtime::embedded()?;
        project.vendor(&runtime.files)?;
        runtime_version = runtime.version;
    }
    let lockfile = lockfile::render(&project.config.name, &runtime_version)?;
    project.write_new("Cargo.lock", &lockfile)?;
    for (path, text) in files(project, source)? {
        if path == "Cargo.toml" {
            // The base stays as the template has it, so that no merge sees a change of the source.
            let mut manifest: DocumentMut = text.parse().or_bug()?;
            source.write(&mut manifest);
            project.write_new(&path, &manifest.to_string())?;
            project.set_base(&path, &text)?;
        } else {
            project.scaffold(&path, &text)?;
        }
    }
    Ok(())
}

/// The path and text of each file that becomes the author's. `Cargo.toml` always names the vendored runtime.
pub fn files(project: &Project, source: &RuntimeSource) -> Result<Vec<(String, String)>> {
    let mut variables = project.variables();
    variables["is_vendored"] = (*source == RuntimeSource::Vendored).into();
    variables["is_from_git"] = matches!(source, RuntimeSource::Git { .. }).into();
    // The Makefile alone names the checkout, and hands it to the Dockerfile and the workflow.
    variables["checkout"] = match source {
        RuntimeSource::Checkout(folder) => folder.replace('$', "$$").replace('#', "\\#").into(),
        _ => "".into(),
    };
    let files = templates::render_folder("project", &variables)?.into_iter();
    let placed = files.map(|(path, text)| match path.strip_prefix("chart/") {
        Some(path) => (format!("{}/{path}", project.config.chart_folder()), text),
        None => (path.to_owned(), text),
    });
    Ok(placed.collect())
}
