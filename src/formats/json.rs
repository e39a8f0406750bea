//! Reading JSON whose shape is not certain, and writing it.

use serde::Serialize;
use serde_json::Value;

use crate::diagnostic::{Context, Result};

pub fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value).or_bug()? + "\n")
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Equality as the server sees it, to which `1.0` is `1`.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// The items of the list `these` that the list `those` lacks.
pub fn missing<'a>(these: &'a Value, those: &'a Value) -> impl Iterator<Item = &'a Value> {
    list(these)
        .iter()
        .filter(|it| !list(those).iter().any(|other| same(it, other)))
}
