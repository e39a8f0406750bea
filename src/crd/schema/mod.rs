//! Reading a CRD's OpenAPI schema.
//!
//! A path names a place in an object: `.spec.ports[*].name`, with `.*` for the values of a map.

mod defaulting;
mod exact;
mod rules;
mod shapes;
mod validation;

use serde_json::{Map, Value};

pub use defaulting::defaulted;
pub use exact::{EXACT, OMITTED, TEXT_FENCE, VERBATIM, make_exact};
pub use rules::{object_violations, violations_with_rules};
pub use shapes::{Shape, Shapes, shapes_in};
pub use validation::{Violation, violations};

use crate::formats::json::list;

pub const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
pub const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
pub const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub const MAP_TYPE: &str = "x-kubernetes-map-type";
pub const RULES: &str = "x-kubernetes-validations";

pub type Node = Map<String, Value>;

/// The schema of one entry of a CRD's `versions`.
pub fn root(version: &Value) -> &Value {
    &version["schema"]["openAPIV3Schema"]
}

pub fn fields(node: &Value) -> impl Iterator<Item = (&String, &Value)> {
    node["properties"].as_object().into_iter().flatten()
}

pub fn requires(node: &Value, field: &str) -> bool {
    list(&node["required"]).iter().any(|it| it == field)
}

/// The schemas directly below `node`, each with the end of its path.
pub fn children(node: &Value) -> impl Iterator<Item = (String, &Value)> {
    let elements = [("[*]", "items"), (".*", "additionalProperties")].into_iter();
    let elements = elements.map(|(step, keyword)| (step.to_owned(), &node[keyword]));
    let fields = fields(node).map(|(name, field)| (format!(".{name}"), field));
    fields
        .chain(elements)
        .filter(|(_, child)| child.is_object())
}

/// Visits `node` and all below it, parents first. `visit` returns whether to go deeper.
pub fn walk<'a>(node: &'a Value, path: &str, visit: &mut impl FnMut(&str, &'a Value) -> bool) {
    if visit(path, node) {
        for (step, child) in children(node) {
            walk(child, &format!("{path}{step}"), visit);
        }
    }
}

pub fn walk_mut(node: &mut Value, path: &str, visit: &mut impl FnMut(&str, &mut Node)) {
    let Value::Object(node) = node else { return };
    visit(path, node);
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                for (name, field) in fields {
                    walk_mut(field, &format!("{path}.{name}"), visit);
                }
            }
            ("items", child) => walk_mut(child, &format!("{path}[*]"), visit),
            ("additionalProperties", child) => walk_mut(child, &format!("{path}.*"), visit),
            _ => {}
        }
    }
}

/// Whether `path` is `ancestor` or below it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    let rest = path.strip_prefix(ancestor);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// What the server takes `node` to hold, in a word.
pub fn type_of(node: &Value) -> &str {
    match node["type"].as_str() {
        _ if node[INT_OR_STRING] == true => "integer or string",
        Some(name) => name,
        None => "any",
    }
}
