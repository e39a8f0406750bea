//! Reads the conditions and counts of a status.

use serde_json::Value;

pub(super) fn find<'a>(status: &'a Value, type_: &str, state: &str) -> Option<&'a Value> {
    let mut conditions = status["conditions"].as_array()?.iter();
    conditions.find(|condition| condition["type"] == type_ && condition["status"] == state)
}

pub(super) fn explanation(condition: &Value) -> String {
    let text = |field: &str| condition[field].as_str().filter(|text| !text.is_empty());
    match text("message").or(text("reason")) {
        Some(text) => text.to_owned(),
        None => format!(
            "its {} condition is {}",
            text("type").unwrap_or_default(),
            text("status").unwrap_or_default()
        ),
    }
}

/// The server leaves out a count of zero.
pub(super) fn count(object: &Value, field: &str) -> i64 {
    object[field].as_i64().unwrap_or(0)
}
