//! Gives a project this opgen's runtime, from the source that it has or from a new one.

use std::collections::BTreeMap;

use toml_edit::{DocumentMut, Item};

use super::{dependents, lines};
use crate::{
    diagnostic::{Context, Error, Result},
    model::{
        config::VENDORED_FOLDER,
        runtime_source::{OWN_VERSION, RuntimeSource},
    },
    project::{Project, checkout},
    scaffold::{lockfile, vendored::Runtime},
};

const MANIFEST: &str = "Cargo.toml";

/// Returns the source that the project has afterwards.
pub fn replace(project: &mut Project, new_source: Option<RuntimeSource>) -> Result<RuntimeSource> {
    let source = settle_manifest(project, new_source)?;
    if source == RuntimeSource::Vendored {
        let runtime = Runtime::embedded()?;
        require_ejected_copy_to_fit(project, &runtime)?;
        project.vendor(&runtime.files)?;
        relock(project, &runtime.version)?;
        return Ok(source);
    }
    if let RuntimeSource::Checkout(folder) = &source {
        checkout::require_own_runtime(&project.staged.root().join(folder))?;
    }
    require_copy_to_be_unused(project)?;
    project.vendor(&BTreeMap::new())?;
    relock(project, OWN_VERSION)?;
    Ok(source)
}

/// Makes Cargo.toml take both of opgen's crates from one source, and returns that.
fn settle_manifest(
    project: &mut Project,
    new_source: Option<RuntimeSource>,
) -> Result<RuntimeSource> {
    let cure = "correct it, or restore the file from version control";
    let text = project.staged.read(MANIFEST)?.unwrap_or_default();
    let parse = |text: &str| {
        let parsed = text.parse::<DocumentMut>();
        parsed.context_and_cure(format!("cannot read {MANIFEST}"), cure)
    };
    if lines::has_conflict(&text) {
        // The merge reports the conflict again. Until it is settled, the file can be read but not edited.
        return match new_source {
            None => RuntimeSource::read(&parse(&lines::template_side(&text))?),
            Some(_) => Err(Error::new(
                format!("{MANIFEST} still has a conflict from an earlier upgrade"),
                "settle what lies between <<<<<<< and >>>>>>>, then run this again",
            )),
        };
    }
    let mut manifest = parse(&text)?;
    let current = RuntimeSource::read(&manifest);
    let source = match new_source {
        Some(source) => source,
        None => current?.admitting_own_version(),
    };
    source.write(&mut manifest);
    // `write` adds no dependency, so this fails if the author has removed it.
    RuntimeSource::read(&manifest)?;
    project.staged.write(MANIFEST, &manifest.to_string())?;
    Ok(source)
}

/// An ejected runtime is not replaced, so it has to be this opgen's already, with or without edits.
fn require_ejected_copy_to_fit(project: &Project, runtime: &Runtime) -> Result<()> {
    if !project.config.is_ejected(VENDORED_FOLDER) {
        return Ok(());
    }
    let manifest = project
        .staged
        .read(&format!("{VENDORED_FOLDER}/{MANIFEST}"))?;
    if manifest.is_some_and(|manifest| manifest.contains(&runtime.version)) {
        return Ok(());
    }
    Err(Error::new(
        format!("{VENDORED_FOLDER}/ is ejected, and holds the runtime of another opgen"),
        "take it off `eject` in opgen.toml and run `opgen upgrade --force`; then make your changes \
         to it again, or keep them in a fork of opgen that --runtime-git or --runtime-path names",
    ))
}

/// The vendored copy is about to go, so nothing of the author's may lie in it or depend on it.
fn require_copy_to_be_unused(project: &Project) -> Result<()> {
    let root = project.staged.root();
    if !root.join(VENDORED_FOLDER).exists() {
        return Ok(());
    }
    if project.config.is_ejected(VENDORED_FOLDER) {
        return Err(Error::new(
            format!(
                "{VENDORED_FOLDER}/ is ejected, and another source would leave your changes to it unused"
            ),
            "keep them in a fork of opgen, take the folder off `eject` in opgen.toml, and run this again with --force",
        ));
    }
    let dependents = dependents::on_folder(root, VENDORED_FOLDER)?;
    if dependents.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        format!(
            "{VENDORED_FOLDER}/ would be removed, but is still named in {}",
            dependents.join(", ")
        ),
        "give opgen's crates their new source there, then run this again",
    ))
}

/// Lets `cargo build --locked` work at once, unless the dependencies have changed too.
fn relock(project: &mut Project, version: &str) -> Result<()> {
    let Some(text) = project.staged.read("Cargo.lock")? else {
        return Ok(());
    };
    let cure = "restore it from version control, or delete it";
    let lock = text.parse::<DocumentMut>();
    let mut lock = lock.context_and_cure("cannot read Cargo.lock", cure)?;
    let packages = lock
        .get_mut("package")
        .and_then(Item::as_array_of_tables_mut);
    for package in packages.into_iter().flat_map(|list| list.iter_mut()) {
        let name = package.get("name").and_then(Item::as_str);
        // Only cargo can lock what it fetches from git or a registry.
        if name.is_some_and(lockfile::is_opgens_crate) && !package.contains_key("source") {
            package["version"] = toml_edit::value(version);
        }
    }
    project.staged.write("Cargo.lock", &lock.to_string())
}
