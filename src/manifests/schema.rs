//! Adds to a derived schema what the Rust types mean but schemars does not say.

use serde_json::{Map, Value, json};

type Node = Map<String, Value>;

/// Refines one entry of a CRD's `versions`.
pub fn refine(version: &mut Value) {
    let has_status = version["subresources"]["status"].is_object();
    let Some(root) = version.pointer_mut("/schema/openAPIV3Schema") else {
        return;
    };
    each_node(root, &mut |node| {
        bound_integer(node);
        key_conditions(node);
        unlist_nulls(node);
    });
    if let Some(spec) = root.pointer_mut("/properties/spec") {
        default_to(spec, json!({}));
    }
    // kstatus takes an object with no status for ready, but not one that lags its generation.
    if let Some(status) = root.pointer_mut("/properties/status")
        && has_status
        && status["properties"]["observedGeneration"]["type"] == "integer"
        && status["properties"]["observedGeneration"]["minimum"].as_f64() < Some(0.0)
    {
        default_to(status, json!({"observedGeneration": -1}));
    }
}

pub fn each_node(node: &mut Value, visit: &mut impl FnMut(&mut Node)) {
    let Value::Object(node) = node else { return };
    visit(node);
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|it| each_node(it, visit));
            }
            ("items" | "additionalProperties", child) => each_node(child, visit),
            _ => {}
        }
    }
}

/// The server checks no integer's width, and would store what the operator cannot decode.
fn bound_integer(node: &mut Node) {
    let (format, minimum, maximum): (_, i64, _) = match node.get("format").and_then(Value::as_str) {
        Some("int8") => ("int32", i8::MIN.into(), Some(i8::MAX.into())),
        Some("int16") => ("int32", i16::MIN.into(), Some(i16::MAX.into())),
        Some("int32") => ("int32", i32::MIN.into(), Some(i32::MAX.into())),
        Some("uint8") => ("int32", 0, Some(u8::MAX.into())),
        Some("uint16") => ("int32", 0, Some(u16::MAX.into())),
        Some("uint32") => ("int64", 0, Some(i64::from(u32::MAX))),
        Some("uint64" | "uint") => ("int64", 0, None),
        _ => return,
    };
    node.insert("format".to_owned(), format.into());
    node.entry("minimum").or_insert(minimum.into());
    if let Some(maximum) = maximum {
        node.entry("maximum").or_insert(maximum.into());
    }
}

/// kubectl's own validation refuses a CRD with a null in an enum. Without `nullable` the server
/// drops the null that serde writes for `None`, which comes to the same.
fn unlist_nulls(node: &mut Node) {
    let fields = node.get_mut("properties").and_then(Value::as_object_mut);
    for field in fields.into_iter().flat_map(|it| it.values_mut()) {
        if let Some(field) = field.as_object_mut()
            && let Some(Value::Array(values)) = field.get_mut("enum")
        {
            values.retain(|value| !value.is_null());
            field.remove("nullable");
        }
    }
}

/// Without a list type, one writer's apply erases another's conditions.
fn key_conditions(node: &mut Node) {
    let required = node.get("items").and_then(|it| it["required"].as_array());
    let has = |field: &str| required.is_some_and(|all| all.iter().any(|it| it == field));
    let is_conditions = has("type") && has("status") && has("lastTransitionTime");
    if is_conditions && !node.contains_key("x-kubernetes-list-type") {
        node.insert("x-kubernetes-list-type".to_owned(), "map".into());
        node.insert("x-kubernetes-list-map-keys".to_owned(), json!(["type"]));
    }
}

/// Sets a default on an object, unless it has a rule that the default might break.
fn default_to(node: &mut Value, default: Value) {
    let plain = ["description", "nullable", "properties", "title", "type"];
    if let Value::Object(node) = node
        && node.get("type").is_some_and(|it| it == "object")
        && node.keys().all(|keyword| plain.contains(&keyword.as_str()))
    {
        node.insert("default".to_owned(), default);
    }
}
