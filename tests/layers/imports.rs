//! The paths that one module writes. Code under `#[cfg(test)]` may import anything, and is skipped.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Attribute, Item, ItemMod, UseTree,
    visit::{self, Visit},
};

pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Imports {
    /// From `use` items, from code and from the arguments of macros.
    pub paths: BTreeSet<Segments>,
    /// The path behind each name that a `use` brings in.
    pub aliases: BTreeMap<String, Segments>,
    pub submodules: Vec<ItemMod>,
}

impl Imports {
    pub fn of(items: &[Item]) -> Self {
        let mut imports = Self::default();
        items.iter().for_each(|item| imports.visit_item(item));
        imports
    }

    fn add_tree(&mut self, mut path: Segments, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add_tree(path, &it.tree);
            }
            UseTree::Group(it) => {
                return it
                    .items
                    .iter()
                    .for_each(|it| self.add_tree(path.clone(), it));
            }
            UseTree::Glob(_) => {
                path.push("*".to_owned());
                self.paths.insert(path);
                return;
            }
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.aliases
            .extend(alias.or(path.last().cloned()).zip(Some(path.clone())));
        self.paths.insert(path);
    }

    /// syn leaves a macro's arguments as tokens, in which a path is names joined by `::`.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut paths, mut colons) = (Vec::<Segments>::new(), 0);
        for token in tokens {
            match (&token, paths.last_mut()) {
                (TokenTree::Punct(it), _) if it.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                (TokenTree::Ident(it), Some(path)) if colons == 2 => path.push(it.to_string()),
                (TokenTree::Ident(it), _) => paths.push(vec![it.to_string()]),
                (TokenTree::Group(it), _) => self.add_tokens(it.stream()),
                _ => {}
            }
            colons = 0;
        }
        self.paths
            .extend(paths.into_iter().filter(|it| it.len() > 1));
    }
}

impl Visit<'_> for Imports {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Fn(syn::ItemFn { attrs, .. })
            | Item::Impl(syn::ItemImpl { attrs, .. })
            | Item::Mod(ItemMod { attrs, .. })
            | Item::Use(syn::ItemUse { attrs, .. })
                if attrs.iter().any(is_cfg_test) => {}
            Item::Mod(module) => self.submodules.push(module.clone()),
            Item::Use(it) => self.add_tree(Vec::new(), &it.tree),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A single name is a local one, or has a `use` of its own.
        if path.segments.len() > 1 {
            self.paths.insert(
                path.segments
                    .iter()
                    .map(|it| it.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    /// `pub(in crate::module)` is no import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    attribute
        .meta
        .to_token_stream()
        .to_string()
        .replace(' ', "")
        == "cfg(test)"
}
