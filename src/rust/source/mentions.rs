//! Finds the files that name a module.

use syn::{
    UseTree,
    visit::{self, Visit},
};

use super::file::{SourceFile, rust_files};
use crate::{diagnostic::Result, project::StagedFiles};

/// The files under `src` and `tests` that will name one of `modules` once saved. A file that
/// does not parse counts if it holds such a name at all.
pub fn files_naming(
    staged: &StagedFiles,
    crate_name: &str,
    modules: &[Vec<String>],
) -> Result<Vec<String>> {
    let names = || modules.iter().filter_map(|module| module.last());
    let mut found = Vec::new();
    for path in [rust_files(staged, "src")?, rust_files(staged, "tests")?].concat() {
        let Some(text) = staged
            .read(&path)?
            .filter(|text| names().any(|name| text.contains(name)))
        else {
            continue;
        };
        let place = path.trim_end_matches(".rs").trim_end_matches("/mod");
        let mut search = Search {
            modules,
            crate_name,
            place: place.split('/').skip(1).map(str::to_owned).collect(),
            prefix: Vec::new(),
            found: false,
        };
        match SourceFile::new(&path, &text) {
            Ok(file) => search.visit_file(&file.syntax),
            Err(_) => search.found = true,
        }
        found.extend(search.found.then_some(path));
    }
    Ok(found)
}

struct Search<'a> {
    modules: &'a [Vec<String>],
    crate_name: &'a str,
    /// The module that is being read.
    place: Vec<String>,
    /// What stands before the part of a `use` that is being read.
    prefix: Vec<String>,
    found: bool,
}

impl Search<'_> {
    fn check(&mut self, written: &[String]) {
        let mut path: Vec<String> = Vec::new();
        for (index, segment) in written.iter().enumerate() {
            if index == 0 && (segment == "self" || segment == "super") {
                path.clone_from(&self.place);
            }
            match segment.as_str() {
                "super" => drop(path.pop()),
                "self" | "crate" => {}
                root if index == 0 && root == self.crate_name => {}
                _ => path.push(segment.clone()),
            }
            // The path may start from a module that was imported.
            self.found |=
                path.len() > 1 && self.modules.iter().any(|module| module.ends_with(&path));
        }
    }
}

impl<'ast> Visit<'ast> for Search<'_> {
    fn visit_item_mod(&mut self, module: &'ast syn::ItemMod) {
        self.place.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.place.pop();
    }

    fn visit_use_tree(&mut self, tree: &'ast UseTree) {
        let name = match tree {
            UseTree::Path(it) => &it.ident,
            UseTree::Name(it) => &it.ident,
            UseTree::Rename(it) => &it.ident,
            _ => return visit::visit_use_tree(self, tree),
        };
        self.prefix.push(name.to_string());
        self.check(&self.prefix.clone());
        visit::visit_use_tree(self, tree);
        self.prefix.pop();
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        let segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string());
        self.check(&segments.collect::<Vec<_>>());
        visit::visit_path(self, path);
    }
}
