//! Reading JSON whose shape is not certain, and writing it.

use std::collections::HashSet;

use json_patch::jsonptr::{Pointer, Token};
pub use opgen_common::json::{list, same, text};
use serde::Serialize;
use serde_json::Value;

use crate::diagnostic::{Context, Result};

pub fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value).or_bug()? + "\n")
}

/// The JSON pointer of `key` in the object at `parent`.
pub fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", Token::new(key).encoded())
}

/// The keys and indexes along a JSON pointer, unescaped. A text that is no pointer has none.
pub fn pointer_keys(pointer: &str) -> impl Iterator<Item = String> {
    let tokens = Pointer::parse(pointer)
        .into_iter()
        .flat_map(Pointer::tokens);
    tokens.map(|token| token.decoded().into_owned())
}

/// Splits a JSON pointer into that of its parent and its last key, unescaped. The root has neither.
pub fn split_pointer(pointer: &str) -> Option<(&str, String)> {
    let (parent, key) = Pointer::parse(pointer).ok()?.split_back()?;
    Some((parent.as_str(), key.decoded().into_owned()))
}

/// A text that values share just if they are the [`same`].
pub fn identity(value: &Value) -> String {
    let mut value = value.clone();
    spell_whole_numbers(&mut value);
    value.to_string()
}

/// The items of the list `these` that the list `those` lacks.
pub fn missing<'a>(these: &'a Value, those: &Value) -> impl Iterator<Item = &'a Value> + use<'a> {
    let those: HashSet<String> = list(those).iter().map(identity).collect();
    let these = list(these).iter();
    these.filter(move |item| !those.contains(&identity(item)))
}

/// `1.0` as `1`, as kubectl reads it. k8s-openapi holds every bound as a float.
pub fn spell_whole_numbers(value: &mut Value) {
    const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Object(fields) => fields.values_mut().for_each(spell_whole_numbers),
        Value::Array(items) => items.iter_mut().for_each(spell_whole_numbers),
        number => {
            if let Some(float) = number.as_f64()
                && float.fract() == 0.0
                && float.abs() < EXACT_BELOW
            {
                *number = (float as i64).into();
            }
        }
    }
}
