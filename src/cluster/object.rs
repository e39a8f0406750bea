//! The fields that every Kubernetes object has.

use opgen_common::stored::OPERATOR_LABEL;
use serde_json::Value;

use crate::formats::json::{list, text};

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

/// Returns the `resourceVersion` as a number, which orders the writes to an API server that we started.
pub fn revision(object: &Value) -> u64 {
    let version = text(&object["metadata"]["resourceVersion"]);
    version.parse().unwrap_or(0)
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Returns `Kind namespace/name`, by which reports name the object.
pub fn title(object: &Value) -> String {
    let separator = if namespace(object).is_empty() {
        ""
    } else {
        "/"
    };
    format!(
        "{} {}{separator}{}",
        text(&object["kind"]),
        namespace(object),
        name(object)
    )
}

/// Whether that field at the root of an object is for its user to set. It mostly is `spec`, but a kind need
/// not have one.
pub fn is_content(field: &str) -> bool {
    !["apiVersion", "kind", "metadata", "status"].contains(&field)
}

/// Returns the object with only the fields that [`is_content`] picks.
pub fn content(object: &Value) -> Value {
    let mut fields = object.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| is_content(name));
    fields.into()
}

/// Returns null if the object has no condition of that type.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = list(&object["status"]["conditions"]).iter();
    conditions
        .find(|condition| condition["type"] == type_)
        .unwrap_or(&Value::Null)
}

/// The conditions by which a kind says whether it works.
pub const READY_CONDITIONS: [&str; 2] = ["Ready", "Available"];

/// Says so if the condition by which the object calls itself ready is about an earlier spec.
pub fn outdated_readiness(object: &Value) -> Option<String> {
    let generation = object["metadata"]["generation"].as_i64()?;
    READY_CONDITIONS.iter().find_map(|type_| {
        let observed = condition(object, type_)["observedGeneration"].as_i64()?;
        // Go writes 0 where an operator does not set the field.
        (1..generation)
            .contains(&observed)
            .then(|| format!("{type_} is about generation {observed}, and it is at {generation}"))
    })
}

/// Whether it is part of an install of that project. Those of opgen 0.1.0 have only the first label.
pub fn is_of_operator(object: &Value, project: &str) -> bool {
    let labels = &object["metadata"]["labels"];
    (["app.kubernetes.io/name", OPERATOR_LABEL].iter()).any(|label| labels[label] == project)
}
