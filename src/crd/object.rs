//! Judges a whole object by its CRD.

use serde_json::{Value, json};

use super::{
    VersionView,
    schema::{self, Schema, Violation},
};
use crate::formats::json::text;

const OTHER_METADATA: &str = "creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers \
    generateName generation managedFields namespace ownerReferences resourceVersion selfLink uid";

/// What the server would refuse in an object of that version of a CRD.
pub fn object_violations(version: VersionView, object: &Value) -> Vec<Violation> {
    let mut violations = metadata_violations(object);
    violations.extend(schema::object_violations(version.schema(), object));
    violations
}

/// What the server asks of every object's metadata, whatever the CRD says.
fn metadata_violations(object: &Value) -> Vec<Violation> {
    let label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    let strings = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let mut fields = json!({
        "name": {"type": "string", "maxLength": 253, "pattern": format!(r"^{label}(\.{label})*$")},
        "labels": strings,
        "annotations": strings,
    });
    for name in OTHER_METADATA.split_whitespace() {
        fields[name] = json!({"x-kubernetes-preserve-unknown-fields": true});
    }
    let root = json!({"type": "object", "properties": {"metadata": {"type": "object", "properties": fields}}});
    let object = schema::defaulted(Schema::new(&root), json!({"metadata": object["metadata"]}));
    let mut violations = schema::violations(Schema::new(&root), &object, false);
    let is_given = |field: &&str| !text(&object["metadata"][field]).is_empty();
    if violations.is_empty() && !["name", "generateName"].iter().any(is_given) {
        let path = ".metadata".to_owned();
        let message = "lacks a name".to_owned();
        violations.push(Violation { path, message });
    }
    violations
}
