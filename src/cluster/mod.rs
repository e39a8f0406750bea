//! Talking to a cluster, and running a project's operator against one.

mod api;
mod discovery;
mod kubelet;
mod stage;

use serde_json::Value;

pub use api::Api;
pub use discovery::Resource;
// The runtime's own judgement, so that `doctor` and a `Ready` condition never disagree.
pub use opgen_runtime::{Readiness, judge_readiness as judge};
pub use stage::{Build, Stage};

use crate::schema::{list, text};

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// `Kind namespace/name`.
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

/// Null if there is none.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = list(&object["status"]["conditions"]).iter();
    conditions
        .find(|it| it["type"] == type_)
        .unwrap_or(&Value::Null)
}
