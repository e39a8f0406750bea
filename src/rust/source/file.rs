//! A parsed Rust file, with the exact text that its spans point into.

use std::ops::Range;

use proc_macro2::Span;

use super::limits;
use crate::{
    diagnostic::{Error, Result},
    formats::line_endings::{BYTE_ORDER_MARK, line_ending},
    project::StagedFiles,
    system::disk,
};

pub const LIBRARY: &str = "src/lib.rs";
/// The root of the crate that compiles imported kinds apart from the library.
pub const IMPORTED: &str = "src/imported.rs";

pub struct SourceFile {
    pub path: String,
    /// Exactly as saved, but for a byte order mark, which would shift every span.
    pub text: String,
    has_mark: bool,
    pub syntax: syn::File,
}

impl SourceFile {
    pub fn read(staged: &StagedFiles, path: &str) -> Result<Option<Self>> {
        let saved = staged.read_exact(path)?;
        saved.map(|saved| Self::new(path, &saved)).transpose()
    }

    pub fn new(path: &str, saved: &str) -> Result<Self> {
        let text = saved.trim_start_matches(BYTE_ORDER_MARK);
        let refusal = |error: syn::Error, cure| {
            let start = error.span().start();
            Error::new(
                format!("{path}:{}:{}: {error}", start.line, start.column + 1),
                cure,
            )
        };
        let invalid = |error| refusal(error, "fix that first; `cargo check` explains it");
        limits::check_size(path, text)?;
        let tokens = text.parse().map_err(syn::Error::from).map_err(invalid)?;
        limits::check_depth(&tokens)
            .map_err(|error| refusal(error, "split it into several statements or types"))?;
        let syntax = syn::parse2(tokens).map_err(invalid)?;
        Ok(Self {
            path: path.to_owned(),
            text: text.to_owned(),
            has_mark: text.len() != saved.len(),
            syntax,
        })
    }

    pub fn insert(&self, staged: &mut StagedFiles, offset: usize, insertion: &str) -> Result<()> {
        self.save(staged, self.spliced(offset..offset, insertion))
    }

    pub fn spliced(&self, range: Range<usize>, replacement: &str) -> String {
        let mut text = self.text.clone();
        text.replace_range(range, &replacement.replace('\n', line_ending(&self.text)));
        text
    }

    pub fn save(&self, staged: &mut StagedFiles, mut text: String) -> Result<()> {
        if self.has_mark {
            text.insert(0, BYTE_ORDER_MARK);
        }
        staged.set_exact(&self.path, Some(text))
    }

    /// Where to add a line after `span`: past a trailing comment, but before any further code.
    pub fn after(&self, span: Span) -> usize {
        let end = span.byte_range().end;
        let rest = self.text[end..].lines().next().unwrap_or_default();
        match rest.trim_start() {
            trailing if trailing.is_empty() || trailing.starts_with("//") => end + rest.len(),
            _ => end,
        }
    }

    /// The end of the line before the one that `offset` is in, if only blanks lie between.
    pub fn break_before(&self, offset: usize) -> Option<usize> {
        let before = self.text[..offset].trim_end_matches([' ', '\t']);
        let before = before.strip_suffix('\n')?;
        Some(before.strip_suffix('\r').unwrap_or(before).len())
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.text[..offset]
            .rfind('\n')
            .map_or(0, |newline| newline + 1)
    }

    pub fn indentation(&self, span: Span) -> &str {
        let line = &self.text[self.line_start(span.byte_range().start)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }
}

pub fn sources(staged: &StagedFiles) -> Result<Vec<String>> {
    let mut files = rust_files(staged, "src")?;
    // During `init` it is not on disk yet.
    files.retain(|path| path != LIBRARY);
    files.push(LIBRARY.to_owned());
    Ok(files)
}

pub fn rust_files(staged: &StagedFiles, folder: &str) -> Result<Vec<String>> {
    let files = disk::files_under(&staged.root().join(folder))?;
    let relative = files
        .iter()
        .flat_map(|file| file.strip_prefix(staged.root()));
    let relative = relative.filter_map(|path| path.to_str());
    let rust = relative.filter(|path| path.ends_with(".rs"));
    Ok(rust.map(str::to_owned).collect())
}
