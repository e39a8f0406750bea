//! The `use` lines of one file.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// By the name that each brings into scope, the module that it is from.
#[derive(Default)]
pub struct Imports(BTreeMap<String, String>);

impl Imports {
    /// How the file names the item at `path`: in full, if another has its name.
    pub fn add(&mut self, path: &str) -> TokenStream {
        let (module, name) = path.rsplit_once("::").unwrap_or(("self", path));
        let owner = self
            .0
            .entry(name.to_owned())
            .or_insert_with(|| module.to_owned());
        let spelt = if owner == module { name } else { path };
        let segments = spelt.split("::").map(|segment| format_ident!("{segment}"));
        quote!(#(#segments)::*)
    }

    /// Keeps `name` for something that is in scope anyway.
    pub fn reserve(&mut self, name: &str) {
        self.0.insert(name.to_owned(), String::new());
    }

    /// Those of std, of other crates and of this one, each group with an empty line after it.
    pub fn lines(&self) -> String {
        let mut modules: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (name, module) in self.0.iter().filter(|(_, module)| !module.is_empty()) {
            modules.entry(module).or_default().push(name);
        }
        let mut groups: [String; 3] = Default::default();
        for (module, names) in modules {
            let group = match module.split("::").next() {
                Some("std") => 0,
                Some("crate" | "super" | "self") => 2,
                _ => 1,
            };
            groups[group] += &match names[..] {
                [name] => format!("use {module}::{name};\n"),
                _ => format!("use {module}::{{{}}};\n", names.join(", ")),
            };
        }
        let groups = groups.into_iter().filter(|group| !group.is_empty());
        groups.map(|group| group + "\n").collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_with_one_name_the_second_is_spelt_in_full() {
        let mut imports = Imports::default();
        let paths = [
            "crate::api::Volume",
            "k8s::Volume",
            "k8s::Pod",
            "k8s::Node",
            "k8s::Pod",
        ];
        let spelt = paths.map(|path| imports.add(path).to_string());
        assert_eq!(spelt, ["Volume", "k8s :: Volume", "Pod", "Node", "Pod"]);
        assert_eq!(
            imports.lines(),
            "use k8s::{Node, Pod};\n\nuse crate::api::Volume;\n\n"
        );
    }
}
