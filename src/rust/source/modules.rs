//! Declares and undeclares modules, wherever the author keeps their parents.

use std::ops::Range;

use proc_macro2::Span;
use syn::{Item, ItemMod, ext::IdentExt, spanned::Spanned};

use super::file::{IMPORTED, LIBRARY, SourceFile};
use crate::{
    diagnostic::{Error, Result},
    model::names::rustfmt_order,
    project::StagedFiles,
};

/// Where the module at `path`, such as `["api", "apps"]`, has its file, or would have.
pub fn module_file(staged: &StagedFiles, path: &[String]) -> Result<String> {
    let in_folder = format!("src/{}/mod.rs", path.join("/"));
    Ok(match staged.read_exact(&in_folder)? {
        Some(_) => in_folder,
        None => format!("src/{}.rs", path.join("/")),
    })
}

/// The items of the module at `path`, and of the modules that it declares in files of their own.
pub fn items_of(staged: &StagedFiles, path: &[String]) -> Result<Vec<Item>> {
    let read = |path: &[String]| -> Result<Vec<Item>> {
        let file = SourceFile::read(staged, &module_file(staged, path)?)?;
        Ok(file.map(|file| file.syntax.items).unwrap_or_default())
    };
    let mut items = read(path)?;
    let parts = modules(&items).filter(|module| module.content.is_none());
    for part in Vec::from_iter(parts.map(|module| module.ident.to_string())) {
        items.extend(read(&[path, &[part]].concat())?);
    }
    Ok(items)
}

/// Whether `path` lies in an API group that [`IMPORTED`] declares.
pub fn is_in_imported_crate(staged: &StagedFiles, path: &[String]) -> Result<bool> {
    let [api, group, ..] = path else {
        return Ok(false);
    };
    let file = SourceFile::read(staged, IMPORTED)?;
    let api = file
        .as_ref()
        .and_then(|file| find(&file.syntax.items, api)?.content.as_ref());
    Ok(api.is_some_and(|(_, items)| find(items, group).is_some()))
}

/// Makes `path` reachable from the crate's root. The file of its last module is the caller's job.
pub fn declare_modules(staged: &mut StagedFiles, path: &[String]) -> Result<()> {
    if let [api, group, ..] = path
        && is_in_imported_crate(staged, path)?
    {
        let parent = module_file(staged, std::slice::from_ref(api))?;
        return Err(Error::new(
            format!("{api}::{group} is in the separate crate, which is only for external kinds"),
            format!("move the line `pub mod {group};` from {IMPORTED} to {parent}"),
        ));
    }
    declare_from(LIBRARY, staged, path)
}

/// The same from the root of the imported kinds' crate. A group of the library's moves there.
pub fn declare_in_imported_crate(staged: &mut StagedFiles, path: &[String]) -> Result<()> {
    let group = path.get(..2).unwrap_or_default();
    undeclare_from(LIBRARY, staged, group, false).map_err(|error| {
        let cure = "only a plain `pub mod` line can move, so put the rest in the module's own file";
        Error::new(error.cause, cure)
    })?;
    declare_from(IMPORTED, staged, path)
}

fn declare_from(root: &str, staged: &mut StagedFiles, path: &[String]) -> Result<()> {
    let mut file_path = root.to_owned();
    // How many of the modules in `path` lie above the current file.
    let mut file_depth = 0;
    for (depth, name) in path.iter().enumerate() {
        let file = SourceFile::read(staged, &file_path)?.ok_or_else(|| {
            let cure = format!("restore it; it must declare `pub mod {name};`");
            Error::new(format!("{file_path} is missing"), cure)
        })?;
        let parent = Parent::inside(&file, &path[file_depth..depth]);
        match find(parent.items, name) {
            Some(module) if module.content.is_some() && depth + 1 < path.len() => continue,
            Some(module) if module.content.is_some() || has_own_path(module) => {
                let line = module.span().start().line;
                return Err(Error::new(
                    format!("{file_path}:{line}: module `{name}` is not in a file of its name"),
                    format!("move it to src/{}.rs first", path[..=depth].join("/")),
                ));
            }
            Some(_) => {}
            None => {
                let (offset, line) = parent.place_for(&file, name);
                file.insert(staged, offset, &line)?;
            }
        }
        file_path = module_file(staged, &path[..=depth])?;
        file_depth = depth + 1;
        if file_depth < path.len() && staged.read_exact(&file_path)?.is_none() {
            file_path = format!("src/{}/mod.rs", path[..file_depth].join("/"));
            staged.write(&file_path, "")?;
        }
    }
    Ok(())
}

/// Undoes [`declare_modules`]: takes out the declaration of the module at `path`, and each parent
/// that this leaves empty. The module's own file is the caller's job.
pub fn undeclare_module(staged: &mut StagedFiles, path: &[String], force: bool) -> Result<()> {
    if is_in_imported_crate(staged, path)? {
        undeclare_from(IMPORTED, staged, path, force)
    } else {
        undeclare_from(LIBRARY, staged, path, force)
    }
}

fn undeclare_from(
    root: &str,
    staged: &mut StagedFiles,
    path: &[String],
    force: bool,
) -> Result<()> {
    let Some((name, parents)) = path.split_last() else {
        return Ok(());
    };
    // The parents below the nearest one that has a file can only be inline.
    let mut file_depth = parents.len();
    let file = loop {
        // The file of `api` is the library's alone.
        if root == IMPORTED && file_depth == 1 {
            file_depth = 0;
        }
        let file_path = match file_depth {
            0 => root.to_owned(),
            _ => module_file(staged, &parents[..file_depth])?,
        };
        match SourceFile::read(staged, &file_path)? {
            Some(file) => break file,
            None if file_depth == 0 => return Ok(()),
            None => file_depth -= 1,
        }
    };
    let inline = &parents[file_depth..];
    let mut items = &file.syntax.items;
    for (depth, parent) in inline.iter().enumerate() {
        match find(items, parent).map(|module| (module, &module.content)) {
            Some((_, Some((_, content)))) => items = content,
            // An interrupted run removed that parent's file, but not yet its declaration.
            Some((module, None)) if !has_own_path(module) => {
                return undeclare_from(root, staged, &parents[..=file_depth + depth], force);
            }
            _ => return Ok(()),
        }
    }
    let Some(module) = find(items, name) else {
        return Ok(());
    };
    let has_comment = file.text[module.span().byte_range()].contains('/');
    if (module.content.is_some() || !module.attrs.is_empty() || has_comment) && !force {
        let line = module.span().start().line;
        return Err(Error::new(
            format!(
                "{}:{line}: you have added to the declaration of `{name}`",
                file.path
            ),
            "remove it by hand first, or pass --force",
        ));
    }
    let text = without(&file, inline, name, module.span().byte_range());
    if file_depth == 0 || !text.trim().is_empty() {
        return file.save(staged, text);
    }
    undeclare_from(root, staged, parents, force)?;
    staged.set_exact(&file.path, None)
}

/// The text that inserting the declaration at `range` would have turned into the file's. If the
/// author has rearranged it since, the file's text less the declaration and its line.
fn without(file: &SourceFile, inline: &[String], name: &str, range: Range<usize>) -> String {
    let line_start = file.break_before(range.start);
    let rest = &file.text[range.end..];
    let blanks = &rest[..rest.len() - rest.trim_start().len()];
    let starts = [line_start, Some(range.start)].into_iter().flatten();
    // An insertion ends with two line breaks and an indentation at most.
    let ends = (0..=blanks.len().min(80)).filter(|end| blanks.is_char_boundary(*end));
    let mut candidates = starts.flat_map(|start| {
        let ends = ends.clone();
        ends.map(move |extra| file.spliced(start..range.end + extra, ""))
    });
    let original = candidates.find(|text| {
        SourceFile::new(&file.path, text).is_ok_and(|before| {
            let (offset, line) = Parent::inside(&before, inline).place_for(&before, name);
            before.spliced(offset..offset, &line).replace('\r', "") == file.text.replace('\r', "")
                && text.matches('\r').count() == text.matches("\r\n").count()
        })
    });
    original.unwrap_or_else(|| match blanks.find('\n') {
        Some(line_end) if line_start.is_some() || range.start == 0 => {
            file.spliced(file.line_start(range.start)..range.end + line_end + 1, "")
        }
        _ => file.spliced(range, ""),
    })
}

/// The text of `to`, with the modules that `from` declares at its top level.
pub(super) fn copy(from: &SourceFile, mut to: SourceFile) -> Result<String> {
    for module in modules(&from.syntax.items).filter(|module| module.content.is_none()) {
        let name = module.ident.to_string();
        if find(&to.syntax.items, &name).is_none() {
            let (offset, line) = Parent::inside(&to, &[]).place_for(&to, &name);
            to = SourceFile::new(&to.path, &to.spliced(offset..offset, &line))?;
        }
    }
    Ok(to.text)
}

struct Parent<'a> {
    items: &'a [Item],
    /// The opening brace, if it is an inline module.
    brace: Option<Span>,
}

impl<'a> Parent<'a> {
    fn inside(file: &'a SourceFile, inline_modules: &[String]) -> Self {
        let mut parent = Self {
            items: &file.syntax.items,
            brace: None,
        };
        for name in inline_modules {
            if let Some((brace, items)) =
                find(parent.items, name).and_then(|module| module.content.as_ref())
            {
                let brace = Some(brace.span.open());
                parent = Self { items, brace };
            }
        }
        parent
    }

    /// Among the other declarations, in rustfmt's order; else before all other items.
    fn place_for(&self, file: &SourceFile, name: &str) -> (usize, String) {
        let declaration = format!("pub mod {name};");
        let siblings: Vec<&ItemMod> = modules(self.items)
            .filter(|module| {
                module.content.is_none()
                    && module
                        .attrs
                        .iter()
                        .all(|attribute| attribute.path().is_ident("doc"))
            })
            .collect();
        let mut earlier = siblings.iter();
        let earlier =
            earlier.rfind(|module| rustfmt_order(&module.ident.to_string(), name).is_lt());
        if let Some(earlier) = earlier {
            let indent = file.indentation(earlier.span());
            return (
                file.after(earlier.span()),
                format!("\n{indent}{declaration}"),
            );
        }
        let next = siblings.first().map(|module| (module.span(), "\n"));
        if let Some((next, gap)) = next.or(self.items.first().map(|item| (item.span(), "\n\n"))) {
            let indent = file.indentation(next);
            let offset = above_comments(file, next.byte_range().start);
            return (offset, format!("{declaration}{gap}{indent}"));
        }
        match self.brace {
            Some(brace) => {
                let indent = file.indentation(brace);
                let line = format!("\n{indent}    {declaration}\n{indent}");
                (brace.byte_range().end, line)
            }
            None if file.text.trim().is_empty() => (0, format!("{declaration}\n")),
            None => (file.text.len(), format!("\n{declaration}\n")),
        }
    }
}

/// The start of the `//` comments directly above the item at `offset`, which belong to it.
fn above_comments(file: &SourceFile, mut offset: usize) -> usize {
    loop {
        let line = file.line_start(offset);
        if line == 0 || !file.text[line..offset].trim().is_empty() {
            return offset;
        }
        let above = file.text[file.line_start(line - 1)..line].trim_start();
        if !above.starts_with("//") || above.starts_with("//!") {
            return offset;
        }
        offset = line - above.len();
    }
}

fn modules(items: &[Item]) -> impl Iterator<Item = &ItemMod> {
    items.iter().filter_map(|item| match item {
        Item::Mod(module) => Some(module),
        _ => None,
    })
}

fn find<'a>(items: &'a [Item], name: &str) -> Option<&'a ItemMod> {
    modules(items).find(|module| module.ident.unraw() == name)
}

fn has_own_path(module: &ItemMod) -> bool {
    module
        .attrs
        .iter()
        .any(|attribute| attribute.path().is_ident("path"))
}
