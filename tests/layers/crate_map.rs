//! A crate's modules, and which of them each one imports.

use std::{collections::BTreeMap, fs, path::Path};

use syn::Item;

use crate::imports::{Imports, Segments};

/// Ends the search where a name is imported as itself, as in `use digest::digest`.
const MOST_ALIASES: usize = 16;

/// By path from the crate's root, which has the empty one.
pub struct CrateMap(BTreeMap<Segments, Module>);

struct Module {
    /// From the source folder. An inline module has its parent's.
    file: String,
    imports: Imports,
}

pub struct Import<'a> {
    pub from: &'a Segments,
    /// The module that defines the item.
    pub to: Segments,
    /// The modules that re-export it on the way.
    pub through: Vec<Segments>,
}

impl CrateMap {
    pub fn read(folder: &Path) -> Self {
        let mut map = Self(BTreeMap::new());
        map.add_file(folder, Vec::new(), ["lib.rs", "main.rs"].map(str::to_owned));
        map
    }

    pub fn modules(&self) -> impl Iterator<Item = &Segments> {
        self.0.keys()
    }

    pub fn file(&self, module: &[String]) -> &str {
        &self.0[module].file
    }

    /// Those within the crate.
    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        self.0.iter().flat_map(move |(from, module)| {
            module.imports.paths.iter().filter_map(move |path| {
                let mut through = Vec::new();
                let (to, is_module) = self.resolve(from, path, &mut through)?;
                // After `use crate::parent`, what counts is each path that starts with `parent`.
                let is_own_ancestor = is_module && from.starts_with(&to);
                (!is_own_ancestor).then_some(Import { from, to, through })
            })
        })
    }

    fn add_file(&mut self, folder: &Path, path: Segments, names: [String; 2]) {
        let file = names.iter().find(|it| folder.join(it).is_file());
        let file = file.unwrap_or_else(|| panic!("found none of {names:?}"));
        let syntax = syn::parse_file(&fs::read_to_string(folder.join(file)).unwrap());
        let syntax = syntax.unwrap_or_else(|error| panic!("{file}: {error}"));
        self.add(folder, path, file, &syntax.items);
    }

    fn add(&mut self, folder: &Path, path: Segments, file: &str, items: &[Item]) {
        let imports = Imports::of(items);
        for module in &imports.submodules {
            let path = [&path[..], &[module.ident.to_string()]].concat();
            let names = [".rs", "/mod.rs"].map(|end| path.join("/") + end);
            match &module.content {
                Some((_, items)) => self.add(folder, path, file, items),
                None => self.add_file(folder, path, names),
            }
        }
        let file = file.to_owned();
        self.0.insert(path, Module { file, imports });
    }

    /// The last module that `path` reaches, and whether it names that module and not an item in
    /// it. `None` if it leads out of the crate.
    fn resolve(
        &self,
        from: &[String],
        path: &[String],
        through: &mut Vec<Segments>,
    ) -> Option<(Segments, bool)> {
        let mut module = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            let alias = self.0[&module].imports.aliases.get(name);
            match (name.as_str(), alias) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                ("self", _) => {}
                _ if self.0.contains_key(&child) => module = child,
                (_, Some(alias)) if through.len() < MOST_ALIASES => {
                    through.push(module.clone());
                    match self.resolve(&module, alias, through) {
                        Some((found, true)) => module = found,
                        Some(item) => return Some(item),
                        // It re-exports another crate's item.
                        None => return (index > 0).then_some((module, false)),
                    }
                }
                _ => return (index > 0).then_some((module, false)),
            }
        }
        Some((module, true))
    }
}
