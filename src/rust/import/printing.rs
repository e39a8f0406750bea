//! From items to files.

use std::collections::BTreeMap;

use super::types::Item;
use crate::{
    diagnostic::{Context, Result},
    system::rustfmt::formatted,
};

/// A kind with more types than this is split, by the fields of its spec and status.
const TYPES_IN_ONE_FILE: usize = 40;
const SMALLEST_PART: usize = 6;
const HEADING: &str = "//! Imported from a CRD. Run `opgen gen` after changing these types.\n\n";

/// What the types may need, each with the text that shows that they do.
const IMPORTS: [(&str, &str); 7] = [
    ("BTreeMap", "use std::collections::BTreeMap;\n\n"),
    (
        "Quantity",
        "use k8s_openapi::apimachinery::pkg::api::resource::Quantity;\n",
    ),
    (
        "IntOrString",
        "use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;\n",
    ),
    ("CustomResource", "use kube::CustomResource;\n"),
    ("JsonSchema", "use schemars::JsonSchema;\n"),
    ("Serialize", "use serde::{Deserialize, Serialize};\n"),
    ("Value", "use serde_json::Value;\n"),
];

/// The main file, and the named parts.
pub fn files(items: &[Item]) -> Result<(String, Vec<(String, String)>)> {
    let mut sizes: BTreeMap<Option<&str>, usize> = BTreeMap::new();
    items
        .iter()
        .for_each(|item| *sizes.entry(item.section.as_deref()).or_default() += 1);
    let is_part =
        |section: &&str| items.len() > TYPES_IN_ONE_FILE && sizes[&Some(*section)] >= SMALLEST_PART;

    let (mut main, mut parts) = (String::new(), BTreeMap::<String, String>::new());
    let mut mentions = Mentions::default();
    for item in items {
        let file: syn::File = syn::parse2(item.tokens.clone()).or_bug()?;
        syn::visit::Visit::visit_file(&mut mentions, &file);
        let text = match item.section.as_deref().filter(is_part) {
            Some(section) => parts
                .entry(format!("{}_types", section.trim_end_matches('_')))
                .or_default(),
            None => &mut main,
        };
        *text += &format!("\n{}", prettyplease::unparse(&file));
    }

    let is_needed = |name: &str| {
        mentions.0.contains(name) || ["CustomResource", "JsonSchema", "Serialize"].contains(&name)
    };
    let imports: String = IMPORTS
        .iter()
        .filter(|(name, _)| is_needed(name))
        .map(|(_, import)| *import)
        .collect();
    let each_part = |line: fn(&String) -> String| parts.keys().map(line).collect::<String>();
    let modules = each_part(|part| format!("mod {part};\n"));
    let exports = each_part(|part| format!("pub use {part}::*;\n"));
    let gap = if parts.is_empty() { "" } else { "\n" };
    let main = format!("{HEADING}{modules}{gap}{imports}{gap}{exports}{main}");
    Ok(std::thread::scope(|scope| {
        let parts = parts.into_iter().map(|(name, text)| {
            scope.spawn(move || (name, formatted(format!("use super::*;\n{text}"))))
        });
        let parts: Vec<_> = parts.collect();
        (
            formatted(main),
            parts.into_iter().flat_map(|part| part.join()).collect(),
        )
    }))
}

/// The one-word types that fields have.
#[derive(Default)]
struct Mentions(std::collections::HashSet<String>);

impl syn::visit::Visit<'_> for Mentions {
    fn visit_type_path(&mut self, type_: &syn::TypePath) {
        self.0.extend(
            type_
                .path
                .segments
                .first()
                .map(|segment| segment.ident.to_string()),
        );
        syn::visit::visit_type_path(self, type_);
    }
}
