//! Gives a module of the library all that another crate's module of its name has.

use syn::{Item, spanned::Spanned};

use super::{
    file::SourceFile,
    modules::{declare_modules, module_file, undeclare_module},
};
use crate::{diagnostic::Result, project::StagedFiles};

pub fn add_reexport(staged: &mut StagedFiles, module: &str, crate_name: &str) -> Result<()> {
    let path = [module.to_owned()];
    declare_modules(staged, &path)?;
    let line = format!("pub use {crate_name}::{module}::*;\n");
    match SourceFile::read(staged, &module_file(staged, &path)?)? {
        Some(file) if find(&file, crate_name).is_some() => Ok(()),
        Some(file) => file.insert(staged, file.text.len(), &format!("\n{line}")),
        None => staged.write(&format!("src/{module}/mod.rs"), &line),
    }
}

/// Undoes [`add_reexport`].
pub fn remove_reexport(staged: &mut StagedFiles, module: &str, crate_name: &str) -> Result<()> {
    let path = [module.to_owned()];
    let Some(file) = SourceFile::read(staged, &module_file(staged, &path)?)? else {
        return Ok(());
    };
    let Some(range) = find(&file, crate_name).map(|item| item.span().byte_range()) else {
        return Ok(());
    };
    let rest = &file.text[range.end..];
    let text = match rest.trim() {
        "" => file.spliced(
            file.break_before(range.start).unwrap_or(range.start)..file.text.len(),
            "",
        ),
        _ => file.spliced(range.start..file.text.len() - rest.trim_start().len(), ""),
    };
    if !text.trim().is_empty() {
        return file.save(staged, text);
    }
    undeclare_module(staged, &path, false)?;
    staged.set_exact(&file.path, None)
}

fn find<'a>(file: &'a SourceFile, crate_name: &str) -> Option<&'a Item> {
    file.syntax.items.iter().find(|item| {
        matches!(item, Item::Use(syn::ItemUse { tree: syn::UseTree::Path(it), .. }) if it.ident == crate_name)
    })
}
