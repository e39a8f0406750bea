//! Adds to a derived schema what the Rust types mean but kube does not say.

use serde_json::{Value, json};

use super::descriptions;
use crate::{
    crd::schema::{self, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, Node, PRESERVE, Shape},
    model::{config::Config, description::Crd},
};

/// A signed decimal, then a binary or decimal suffix or an exponent.
const QUANTITY: &str =
    r"^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";

/// The entry of a CRD's `versions` that is generated for `crd`.
pub fn refined(config: &Config, crd: &Crd) -> Value {
    let mut version = crd.entry().clone();
    let Some(root) = version.pointer_mut("/schema/openAPIV3Schema") else {
        return version;
    };
    let constrains = config.versions_of(crd).all(|api| api.added_constraints);
    schema::walk_mut(root, "", &mut |path, node| {
        let shape = crd.shapes.get(path);
        if !crd.exact {
            keep_data(node, shape);
        }
        if constrains {
            bound_integer(node);
            constrain(node, shape);
            descriptions::tidy(node);
        }
        if let Some(limit) = config.max_description_length {
            descriptions::trim(node, limit);
        }
    });
    if constrains {
        add_defaults(root, crd.has_status());
    }
    version
}

/// What it takes for the server to accept the schema and to keep the values.
fn keep_data(node: &mut Node, shape: Option<&Shape>) {
    let is_raw = |name: &str| {
        [".RawExtension", ".FieldsV1"]
            .iter()
            .any(|it| name.ends_with(it))
    };
    let is_open_map = node
        .get("additionalProperties")
        .is_some_and(|it| it == true);
    let says_nothing = node
        .keys()
        .all(|it| ["default", "description", "nullable", "title"].contains(&it.as_str()));
    match shape {
        Some(Shape::IntOrString) => {
            node.retain(|keyword, _| !["anyOf", "oneOf", "type"].contains(&keyword.as_str()));
            node.insert(INT_OR_STRING.to_owned(), true.into());
        }
        Some(Shape::BuiltIn(name)) if is_raw(name) => {
            drop(node.insert(PRESERVE.to_owned(), true.into()))
        }
        _ if is_open_map => {
            node.remove("additionalProperties");
            node.insert(PRESERVE.to_owned(), true.into());
        }
        _ if says_nothing => {
            node.extend([PRESERVE, "nullable"].map(|it| (it.to_owned(), true.into())))
        }
        _ => {}
    }

    // kubectl's own validation refuses a CRD with a null in an enum. For a field that is not
    // nullable the server drops the null that serde writes for `None`, which comes to the same.
    let fields = node.get_mut("properties").and_then(Value::as_object_mut);
    for field in fields.into_iter().flat_map(|it| it.values_mut()) {
        if let Some(field) = field.as_object_mut()
            && let Some(Value::Array(values)) = field.get_mut("enum")
        {
            values.retain(|value| !value.is_null());
            field.remove("nullable");
        }
    }
    node.get_mut("default")
        .into_iter()
        .for_each(drop_null_fields);
}

fn drop_null_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, it| !it.is_null());
            fields.values_mut().for_each(drop_null_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_null_fields),
        _ => {}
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

fn constrain(node: &mut Node, shape: Option<&Shape>) {
    let has_list_type = node.contains_key(LIST_TYPE);
    let item = node.get("items").unwrap_or(&Value::Null);
    let is_conditions = ["type", "status", "lastTransitionTime"]
        .iter()
        .all(|it| schema::requires(item, it));
    match shape {
        Some(Shape::BuiltIn(name)) if name.ends_with(".Quantity") => {
            node.entry("pattern").or_insert(QUANTITY.into());
        }
        Some(Shape::Set) if !has_list_type && item["nullable"] != true => {
            node.insert(LIST_TYPE.to_owned(), "set".into());
            if let Some(item) = node.get_mut("items").filter(|it| it["type"] == "object") {
                item[MAP_TYPE] = "atomic".into();
            }
        }
        // Without a list type, one writer's apply erases another's conditions.
        _ if is_conditions && !has_list_type => {
            node.insert(LIST_TYPE.to_owned(), "map".into());
            node.insert(LIST_KEYS.to_owned(), json!(["type"]));
        }
        _ => {}
    }
}

fn add_defaults(root: &mut Value, has_status: bool) {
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
