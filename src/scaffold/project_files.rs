//! The files of a project that has no API yet.

use serde_json::{Value, json};

use super::{lockfile, vendored::Runtime};
use crate::{
    diagnostic::Result,
    project::{License, Project},
    render,
    tree::Tree,
};

pub fn variables(project: &Project) -> Value {
    let quoted = |text: &String| toml_edit::Value::from(text).to_string();
    json!({
        "name": project.name,
        "crate_name": project.name.crate_name(),
        "namespaced": project.namespaced,
        "owner": project.owner.as_ref().map(quoted),
        "license": (project.license == Some(License::Apache2)).then_some("Apache-2.0"),
    })
}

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
    let files = render::folder("project", &variables(project))?.into_iter();
    let placed = files.map(|(path, text)| match path.strip_prefix("chart/") {
        Some(path) => (format!("{}/{path}", project.chart_folder()), text),
        None => (path.to_owned(), text),
    });
    Ok(placed.collect())
}
