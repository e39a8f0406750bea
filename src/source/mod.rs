//! Small insertions into the author's Rust, placed by syn's spans. Nothing is ever reprinted.

mod kind_types;
mod locate;
mod modules;
mod registration;

use proc_macro2::{Span, TokenStream, TokenTree};

pub use kind_types::KindTypes;
pub use locate::{Location, TypeIndex};
pub use modules::{declare_modules, module_file};
pub use registration::{Registration, register};

use crate::{
    diagnostic::{Error, Result},
    disk,
    plan::{BYTE_ORDER_MARK, Plan, line_ending},
};

/// syn recurses once for each level, and real code stays under twenty.
const NESTING_LIMIT: usize = 100;

struct SourceFile {
    path: String,
    /// Exactly as saved, but for a byte order mark, which would shift every span.
    text: String,
    has_mark: bool,
    syntax: syn::File,
}

impl SourceFile {
    fn read(plan: &Plan, path: &str) -> Result<Option<Self>> {
        let Some(saved) = plan.read_exact(path)? else {
            return Ok(None);
        };
        let text = saved.trim_start_matches(BYTE_ORDER_MARK);
        let syntax = parse(text).map_err(|error| {
            let start = error.span().start();
            Error::new(
                format!("{path}:{}:{}: {error}", start.line, start.column + 1),
                "fix that first; `cargo check` explains it",
            )
        })?;
        Ok(Some(Self {
            path: path.to_owned(),
            text: text.to_owned(),
            has_mark: text.len() != saved.len(),
            syntax,
        }))
    }

    fn insert(&self, plan: &mut Plan, offset: usize, insertion: &str) -> Result<()> {
        let mut text = self.text.clone();
        text.insert_str(offset, &insertion.replace('\n', line_ending(&self.text)));
        if self.has_mark {
            text.insert(0, BYTE_ORDER_MARK);
        }
        plan.set_exact(&self.path, Some(text))
    }

    /// Where to add a line after `span`: past a trailing comment, but before any further code.
    fn after(&self, span: Span) -> usize {
        let end = span.byte_range().end;
        let rest = self.text[end..].lines().next().unwrap_or_default();
        match rest.trim_start() {
            trailing if trailing.is_empty() || trailing.starts_with("//") => end + rest.len(),
            _ => end,
        }
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |it| it + 1)
    }

    fn indentation(&self, span: Span) -> &str {
        let line = &self.text[self.line_start(span.byte_range().start)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }
}

fn sources(plan: &Plan) -> Result<Vec<String>> {
    let files = disk::files_under(&plan.root().join("src"))?;
    let relative = files.iter().flat_map(|it| it.strip_prefix(plan.root()));
    let relative = relative.filter_map(|path| path.to_str());
    let others = relative.filter(|path| path.ends_with(".rs") && *path != modules::LIBRARY);
    Ok(others
        .chain([modules::LIBRARY])
        .map(str::to_owned)
        .collect())
}

fn parse(text: &str) -> syn::Result<syn::File> {
    let tokens: TokenStream = text.parse()?;
    let mut open = vec![tokens.clone().into_iter()];
    while let Some(innermost) = open.last_mut() {
        match innermost.next() {
            Some(TokenTree::Group(group)) if open.len() > NESTING_LIMIT => {
                let message = format!("brackets nest more than {NESTING_LIMIT} deep");
                return Err(syn::Error::new(group.span(), message));
            }
            Some(TokenTree::Group(group)) => open.push(group.stream().into_iter()),
            Some(_) => {}
            None => drop(open.pop()),
        }
    }
    syn::parse2(tokens)
}
