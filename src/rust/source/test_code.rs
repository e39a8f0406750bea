//! Tells the author's tests from the operator's code.

use syn::{Attribute, Item, ext::IdentExt};

use super::{
    attributes::squeezed,
    file::{LIBRARY, SourceFile},
    modules::module_file,
};
use crate::{diagnostic::Result, project::StagedFiles};

pub(super) fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut attributes = attributes.iter().map(|attribute| squeezed(&attribute.meta));
    attributes.any(|attribute| {
        attribute == "cfg(test)" || attribute == "test" || attribute.ends_with("::test")
    })
}

/// Whether the file at `path` is a module that is declared only for tests, or lies in one.
pub(super) fn is_test_file(staged: &StagedFiles, path: &str) -> Result<bool> {
    let inner = path
        .trim_start_matches("src/")
        .trim_end_matches(".rs")
        .trim_end_matches("/mod");
    let modules = Vec::from_iter(inner.split('/').map(str::to_owned));
    let mut parent = LIBRARY.to_owned();
    for (depth, name) in modules.iter().enumerate() {
        let items = SourceFile::read(staged, &parent)?.map(|file| file.syntax.items);
        let declares_it = |item: &Item| matches!(item, Item::Mod(it) if it.ident.unraw() == name && is_for_tests(&it.attrs));
        if items.iter().flatten().any(declares_it) {
            return Ok(true);
        }
        parent = module_file(staged, &modules[..=depth])?;
    }
    Ok(false)
}
