//! The embedded templates.
//!
//! A file that ends in `.tera` is rendered, with `«` and `»` around variables so that Helm's and
//! `format!`'s braces stay as they are. Any other is copied.

use include_dir::{Dir, DirEntry, include_dir};
use serde_json::{Value, json};
use tera::{Delimiters, Tera};

use crate::{
    diagnostic::{Context, Error, Result},
    model::config::{Config, License},
};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
const SUFFIX: &str = ".tera";
const LINE_LIMIT: usize = 100;

pub fn raw(path: &str) -> Result<&'static str> {
    let text = TEMPLATES
        .get_file(path)
        .and_then(|file| file.contents_utf8());
    text.ok_or_else(|| Error::bug(format!("there is no template {path}")))
}

/// Grows whenever a template changes: `make example` sees to that.
pub fn revision() -> Result<u32> {
    let number = raw("revision")?.split(' ').next().unwrap_or_default();
    number.parse().or_bug()
}

pub(super) fn variables(config: &Config) -> Value {
    let quoted = |text: &String| toml_edit::Value::from(text).to_string();
    json!({
        "name": config.name,
        "crate_name": config.name.crate_name(),
        "opgen_version": env!("CARGO_PKG_VERSION"),
        "namespaced": config.namespaced,
        "owner": config.owner.as_ref().map(quoted),
        "license": (config.license == Some(License::Apache2)).then_some("Apache-2.0"),
    })
}

pub fn render(path: &str, variables: &Value) -> Result<String> {
    let Some(name) = path.strip_suffix(SUFFIX) else {
        return raw(path).map(str::to_owned);
    };
    let mut tera = Tera::new();
    let delimiters = Delimiters {
        variable_start: "«".into(),
        variable_end: "»".into(),
        ..Delimiters::default()
    };
    tera.set_delimiters(delimiters).or_bug()?;
    let context = tera::Context::from_serialize(variables).or_bug()?;
    let text = tera.render_str(raw(path)?, &context, false).or_bug()?;
    Ok(if name.ends_with(".rs") {
        text.lines().map(wrapped).collect()
    } else {
        text
    })
}

/// The paths of the templates under `folder`, in order.
pub fn paths_in(folder: &str) -> Vec<&'static str> {
    let mut paths = Vec::new();
    let mut pending: Vec<&Dir> = TEMPLATES.get_dir(folder).into_iter().collect();
    while let Some(folder) = pending.pop() {
        for entry in folder.entries() {
            match entry {
                DirEntry::Dir(folder) => pending.push(folder),
                DirEntry::File(file) => paths.extend(file.path().to_str()),
            }
        }
    }
    paths.sort_unstable();
    paths
}

/// Every file under `folder`, rendered, with its path from there.
pub fn render_folder(folder: &str, variables: &Value) -> Result<Vec<(&'static str, String)>> {
    let files = paths_in(folder).into_iter().map(|path| {
        let name = path[folder.len() + 1..].trim_end_matches(SUFFIX);
        Ok((name, render(path, variables)?))
    });
    files.collect()
}

/// Breaks an import or a signature as rustfmt would, when a long name has made it too long.
fn wrapped(line: &str) -> String {
    let is_import = line.starts_with("use ");
    let (open, close) = if is_import { ('{', '}') } else { ('(', ')') };
    let parts = line.split_once(open).and_then(|(head, rest)| {
        let (items, tail) = rest.split_once(close)?;
        Some((head, items, tail))
    });
    let is_item = is_import || line.starts_with("fn ") || line.starts_with("pub ");
    // rustfmt keeps two more columns free on an import's line.
    let limit = LINE_LIMIT - if is_import { 2 } else { 0 };
    let Some((head, items, tail)) = parts.filter(|_| is_item && line.len() > limit) else {
        return format!("{line}\n");
    };
    let mut lines: Vec<String> = Vec::new();
    for item in items.split(", ").filter(|item| !item.is_empty()) {
        match lines.last_mut() {
            Some(last) if is_import && last.len() + item.len() + 2 < LINE_LIMIT => {
                *last = format!("{last} {item},");
            }
            _ => lines.push(format!("    {item},")),
        }
    }
    format!("{head}{open}\n{}\n{close}{tail}\n", lines.join("\n"))
}
