//! A checkout of opgen that a project takes its runtime from.

use std::path::{Component, Path, PathBuf};

use toml_edit::DocumentMut;

use crate::{
    diagnostic::{Context, Error, Result},
    model::runtime_source::{RUNTIME, RuntimeSource, require_own_version},
    system::disk,
};

const CURE: &str = "give --runtime-path the top folder of a checkout of opgen, which holds crates/";

/// The source for a folder that was `typed` in `current_folder`. A relative path stays relative, now to the
/// project at `root`, so that both can move together. A folder inside the project always moves with it.
pub fn source(typed: &Path, current_folder: &Path, root: &Path) -> Result<RuntimeSource> {
    let folder = current_folder.join(typed).canonicalize();
    let folder = folder.context_and_cure(format!("cannot enter {}", typed.display()), CURE)?;
    require_own_runtime(&folder)?;
    let root = resolved(root);
    if folder == root {
        let cause = "a project cannot lie at the top of the checkout that holds its runtime";
        return Err(Error::new(cause, "give the project a folder of its own"));
    }
    if typed.is_absolute() && !folder.starts_with(&root) {
        return RuntimeSource::checkout(&folder);
    }
    RuntimeSource::checkout(&relative(&root, &folder))
}

pub fn require_own_runtime(folder: &Path) -> Result<()> {
    let place = folder.display().to_string();
    let manifest = disk::read(&folder.join("crates").join(RUNTIME).join("Cargo.toml"))?;
    let manifest = manifest.and_then(|text| text.parse::<DocumentMut>().ok());
    let manifest = manifest.unwrap_or_default();
    let package = manifest.get("package");
    match package.and_then(|package| package.get("version")?.as_str()) {
        Some(version) => require_own_version(version, &place),
        None => Err(Error::new(
            format!("{place} is not a checkout of opgen"),
            CURE,
        )),
    }
}

/// As `canonicalize`, for an absolute path whose last folders may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

/// The way from one absolute folder to another.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let pairs = from.components().zip(to.components());
    let shared = pairs.take_while(|(left, right)| left == right).count();
    let upwards = from.components().skip(shared).map(|_| Component::ParentDir);
    upwards.chain(to.components().skip(shared)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_to_a_checkout_leads_through_the_nearest_shared_folder() {
        for (from, to, expected) in [
            ("/a/b", "/a", ".."),
            ("/a/b", "/a/b/c", "c"),
            ("/a/b/c", "/a/d/c", "../../d/c"),
        ] {
            assert_eq!(
                relative(Path::new(from), Path::new(to)),
                Path::new(expected)
            );
        }
    }
}
