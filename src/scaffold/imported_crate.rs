//! The crate that keeps large imported kinds out of the operator's rebuilds. Their files stay under
//! `src/api`, and a group belongs to whichever crate declares its module.

use std::path::Path;

use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike, value};

use crate::{
    diagnostic::{Context, Error, Result},
    project::{Project, templates},
    rust::source::{self, IMPORTED},
};

const FOLDER: &str = "imported";
const MANIFEST: &str = "imported/Cargo.toml";
const OPERATORS_MANIFEST: &str = "Cargo.toml";
/// What imported types use.
const DEPENDENCIES: [&str; 5] = ["k8s-openapi", "kube", "schemars", "serde", "serde_json"];

/// Does nothing if the project has it.
pub fn add(project: &mut Project) -> Result<()> {
    if exists(project)? {
        return Ok(());
    }
    for path in [MANIFEST, IMPORTED] {
        if project.staged.read(path)?.is_some() {
            let cause = format!("{path} is in the way of the separate crate");
            return Err(Error::new(cause, "move it, or drop --separate-crate"));
        }
    }
    let variables = project.variables();
    let root = templates::render("imported/lib.rs.tera", &variables)?;
    project.scaffold_without_template(IMPORTED, &root)?;
    let manifest = templates::render("imported/Cargo.toml.tera", &variables)?;
    let manifest = with_operators_dependencies(project, manifest.parse().or_bug()?)?;
    project.scaffold_without_template(MANIFEST, &manifest)?;

    let mut operators = read(project, OPERATORS_MANIFEST)?;
    let dependency = value(InlineTable::from_iter([("path", FOLDER)]));
    dependencies_of(&mut operators, OPERATORS_MANIFEST)?.insert(&package(project), dependency);
    project
        .staged
        .write(OPERATORS_MANIFEST, &operators.to_string())?;
    let name = crate_name(project);
    source::add_reexport(&mut project.staged, "api", &name)
}

/// Returns whether it has gone, which it does once it is as [`add`] left it.
pub fn remove_if_empty(project: &mut Project) -> Result<bool> {
    for path in [MANIFEST, IMPORTED] {
        let text = project.staged.read(path)?.unwrap_or_default();
        if !project.is_pristine(path, &text)? {
            return Ok(false);
        }
    }
    for path in [MANIFEST, IMPORTED] {
        project.staged.set_exact(path, None)?;
        project.forget(path)?;
    }
    let mut operators = read(project, OPERATORS_MANIFEST)?;
    dependencies_of(&mut operators, OPERATORS_MANIFEST)?.remove(&package(project));
    let workspace = operators
        .get_mut("workspace")
        .and_then(Item::as_table_like_mut);
    if let Some(members) =
        workspace.and_then(|workspace| workspace.get_mut("members")?.as_array_mut())
    {
        members.retain(|member| member.as_str() != Some(FOLDER));
    }
    project
        .staged
        .write(OPERATORS_MANIFEST, &operators.to_string())?;
    let name = crate_name(project);
    source::remove_reexport(&mut project.staged, "api", &name)?;
    Ok(true)
}

/// With another version of kube than the operator's, its types would fit no handle.
pub fn follow_dependencies(project: &mut Project) -> Result<()> {
    if !exists(project)? {
        return Ok(());
    }
    let old = project.staged.read(MANIFEST)?.unwrap_or_default();
    let new = with_operators_dependencies(project, read(project, MANIFEST)?)?;
    project.staged.write(MANIFEST, &new)?;
    if project.is_pristine(MANIFEST, &old)? {
        project.scaffold_without_template(MANIFEST, &new)
    } else {
        Ok(())
    }
}

fn exists(project: &Project) -> Result<bool> {
    let operators = read(project, OPERATORS_MANIFEST)?;
    let dependency = operators
        .get("dependencies")
        .and_then(|dependencies| dependencies.get(package(project)));
    Ok(dependency.is_some())
}

fn package(project: &Project) -> String {
    format!("{}-imported", project.config.name)
}

fn crate_name(project: &Project) -> String {
    format!("{}_imported", project.config.name.crate_name())
}

fn with_operators_dependencies(project: &Project, mut manifest: DocumentMut) -> Result<String> {
    let mut operators = read(project, OPERATORS_MANIFEST)?;
    let theirs = dependencies_of(&mut operators, OPERATORS_MANIFEST)?;
    let ours = dependencies_of(&mut manifest, MANIFEST)?;
    for name in DEPENDENCIES {
        let Some(Ok(mut entry)) = theirs.get(name).cloned().map(Item::into_value) else {
            let cause = format!("{OPERATORS_MANIFEST} does not depend on {name}");
            return Err(Error::new(
                cause,
                format!("imported types use it, so run `cargo add {name}`"),
            ));
        };
        if let Some(table) = entry.as_inline_table_mut() {
            table.set_dotted(false);
            if let Some(path) = table.get("path").and_then(|path| path.as_str()) {
                let from_here = Path::new("..").join(path).display().to_string();
                table.insert("path", from_here.into());
            }
            // It takes only one feature for a version of Kubernetes, and the operator chooses that.
            if name == "k8s-openapi" {
                table.insert("features", Array::from_iter(["schemars"]).into());
            }
            table.fmt();
        }
        entry.decor_mut().clear();
        ours.insert(name, Item::Value(entry));
    }
    Ok(manifest.to_string())
}

fn read(project: &Project, path: &str) -> Result<DocumentMut> {
    let cure = "correct that line, or restore the file from version control";
    let text = project.staged.read(path)?.unwrap_or_default();
    text.parse()
        .context_and_cure(format!("cannot read {path}"), cure)
}

fn dependencies_of<'a>(manifest: &'a mut DocumentMut, path: &str) -> Result<&'a mut dyn TableLike> {
    let table = manifest
        .get_mut("dependencies")
        .and_then(Item::as_table_like_mut);
    let cure = "restore it from version control";
    table.ok_or_else(|| Error::new(format!("{path} is missing, or has no [dependencies]"), cure))
}
