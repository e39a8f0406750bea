//! The YAML that opgen writes. Reading is the same here as in an operator.

pub use opgen_common::yaml::{DuplicateKeyPolicy, objects_by_line};
use serde_json::Value;

use crate::diagnostic::{Context, Result};

/// The objects in a user's file, or in words why it cannot be read.
pub fn objects(text: &str) -> Result<Vec<Value>, String> {
    opgen_common::yaml::objects(text).map_err(|error| error.to_string())
}

pub fn documents(values: &[Value]) -> Result<String> {
    let documents = values.iter().map(opgen_common::yaml::to_string);
    let documents: Result<Vec<String>, _> = documents.collect();
    Ok(documents.or_bug()?.join("---\n"))
}

/// Writes `text` as a value that stays on one line.
pub fn scalar(text: &str) -> Result<String> {
    opgen_common::yaml::scalar(text).or_bug()
}

/// Reads one of opgen's own templates.
pub fn parse_template(text: &str) -> Result<Value> {
    opgen_common::yaml::document(text).or_bug()
}

/// Whether kubectl would read that file from a folder.
pub fn is_manifest(file: &std::path::Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    extension == "yaml" || extension == "yml" || extension == "json"
}

/// JSON with fewer quotes, for the rows of a test's table.
#[cfg(test)]
pub fn flow(text: &str) -> Value {
    opgen_common::yaml::document(text).unwrap()
}
