//! YAML, through serde-saphyr: unlike serde_yaml it quotes `on`, `no` and `1_000`, which kubectl
//! would otherwise read as booleans and numbers.

use serde::Serialize;
use serde_json::Value;

use crate::diagnostic::{Context, Result};

fn to_string(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).or_bug()
}

pub fn documents(values: &[Value]) -> Result<String> {
    let documents: Result<Vec<String>> = values.iter().map(to_string).collect();
    Ok(documents?.join("---\n"))
}

/// `text` as a value on one line.
pub fn scalar(text: &str) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let line = serde_saphyr::to_string_with_options(&text, options).or_bug()?;
    Ok(line.trim_end().to_owned())
}

/// Reads one of opgen's own templates.
pub fn parse_template(text: &str) -> Result<Value> {
    serde_saphyr::from_str(text).or_bug()
}
