//! Finds the author's other crates that depend on a folder of the project.

use std::path::Path;

use toml_edit::{
    DocumentMut, Item,
    visit::{Visit, visit_table_like_kv},
};
use walkdir::{DirEntry, WalkDir};

use crate::{
    diagnostic::{Context, Result},
    system::disk,
};

/// The manifests below `root`, apart from its own, with a `path` that leads into its `folder`.
pub fn on_folder(root: &Path, folder: &str) -> Result<Vec<String>> {
    let wanted = root.join(folder).canonicalize();
    let wanted = wanted.context(format!("cannot enter {folder}/"))?;
    let may_hold_crates = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == folder)
    };
    let mut dependents = Vec::new();
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(may_hold_crates) {
        let entry = entry.context(format!("cannot list {}", root.display()))?;
        if entry.depth() < 2 || entry.file_name() != "Cargo.toml" {
            continue;
        }
        let manifest = entry.path();
        // A manifest that cargo cannot read is no part of any build.
        let Some(Ok(document)) = disk::read(manifest)?.map(|text| text.parse::<DocumentMut>())
        else {
            continue;
        };
        let mut paths = Paths::default();
        paths.visit_document(&document);
        let mut targets = paths
            .0
            .iter()
            .filter_map(|path| manifest.with_file_name(path).canonicalize().ok());
        if targets.any(|target| target.starts_with(&wanted)) {
            dependents.push(
                manifest
                    .strip_prefix(root)
                    .unwrap_or(manifest)
                    .display()
                    .to_string(),
            );
        }
    }
    Ok(dependents)
}

/// The value of every key `path` in a manifest.
#[derive(Default)]
struct Paths<'doc>(Vec<&'doc str>);

impl<'doc> Visit<'doc> for Paths<'doc> {
    fn visit_table_like_kv(&mut self, key: &'doc str, node: &'doc Item) {
        self.0.extend(node.as_str().filter(|_| key == "path"));
        visit_table_like_kv(self, key, node);
    }
}
