//! Adds to a derived schema what the Rust types mean but kube does not say.

use serde_json::{Value, json};

use super::descriptions;
use crate::{
    crd::{
        edit_schema,
        schema::{Keyword, Schema, SchemaBuf, Shape},
    },
    model::{config::Config, description::Crd},
};

/// A signed decimal, then a binary or decimal suffix or an exponent.
const QUANTITY: &str =
    r"^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";

const TIME: &str = r"([01][0-9]|2[0-3]):[0-5][0-9](:([0-5][0-9]|60)(\.[0-9]+)?)?";

/// The entry of a CRD's `versions` that is generated for `crd`.
pub fn refined(config: &Config, crd: &Crd) -> Value {
    let mut version = crd.entry().json().clone();
    let constrains = config.versions_of(crd).all(|api| api.added_constraints);
    edit_schema(&mut version, |root| {
        root.walk_mut(|path, node| {
            let shape = crd.shapes.get(path);
            if !crd.exact {
                keep_data(node, shape);
            }
            if constrains {
                bound_integer(node);
                replace_unknown_format(node);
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
    });
    version
}

/// What it takes for the server to accept the schema and to keep the values.
fn keep_data(node: &mut SchemaBuf, shape: Option<&Shape>) {
    let is_raw = |name: &str| {
        [".RawExtension", ".FieldsV1"]
            .iter()
            .any(|ending| name.ends_with(ending))
    };
    let is_open_map = node.view().get(Keyword::AdditionalProperties) == true;
    let says_nothing = node.view().has_only(&[
        Keyword::Default,
        Keyword::Description,
        Keyword::Nullable,
        Keyword::Title,
    ]);
    match shape {
        Some(Shape::IntOrString) => {
            for keyword in [Keyword::AnyOf, Keyword::OneOf, Keyword::Type] {
                node.remove(keyword);
            }
            node.set(Keyword::IntOrString, true);
        }
        Some(Shape::BuiltIn(name)) if is_raw(name) => {
            node.set(Keyword::PreserveUnknownFields, true)
        }
        _ if is_open_map => {
            node.remove(Keyword::AdditionalProperties);
            node.set(Keyword::PreserveUnknownFields, true);
        }
        _ if says_nothing => {
            node.set(Keyword::PreserveUnknownFields, true);
            node.set(Keyword::Nullable, true);
        }
        _ => {}
    }

    // kubectl's own validation refuses a CRD with a null in an enum. For a field that is not
    // nullable the server drops the null that serde writes for `None`, which comes to the same.
    node.edit_properties(|_, field| {
        if let Some(Value::Array(values)) = field.get_mut(Keyword::Enum) {
            values.retain(|value| !value.is_null());
            field.remove(Keyword::Nullable);
        }
    });
    node.get_mut(Keyword::Default)
        .into_iter()
        .for_each(drop_null_fields);
}

fn drop_null_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_null_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_null_fields),
        _ => {}
    }
}

/// The server checks no integer's width, and would store what the operator cannot decode.
fn bound_integer(node: &mut SchemaBuf) {
    let (format, minimum, maximum): (_, i64, _) = match node.view().format() {
        "int8" => ("int32", i8::MIN.into(), Some(i8::MAX.into())),
        "int16" => ("int32", i16::MIN.into(), Some(i16::MAX.into())),
        "int32" => ("int32", i32::MIN.into(), Some(i32::MAX.into())),
        "uint8" => ("int32", 0, Some(u8::MAX.into())),
        "uint16" => ("int32", 0, Some(u16::MAX.into())),
        "uint32" => ("int64", 0, Some(i64::from(u32::MAX))),
        "uint64" | "uint128" | "uint" => ("int64", 0, None),
        _ => return,
    };
    node.set(Keyword::Format, format);
    node.set_if_absent(Keyword::Minimum, minimum);
    if let Some(maximum) = maximum {
        node.set_if_absent(Keyword::Maximum, maximum);
    }
}

/// The server ignores a format that it does not know.
fn replace_unknown_format(node: &mut SchemaBuf) {
    let (keyword, constraint) = match node.view().format() {
        "ip" => (
            Keyword::AnyOf,
            json!([{"format": "ipv4"}, {"format": "ipv6"}]),
        ),
        "partial-time" => (Keyword::Pattern, json!(format!("^{TIME}$"))),
        "partial-date-time" => {
            let date = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
            (Keyword::Pattern, json!(format!("^{date}T{TIME}$")))
        }
        _ => return,
    };
    node.set_if_absent(keyword, constraint);
    node.remove(Keyword::Format);
}

/// Server-side apply takes no set of objects. A map whose keys are all of their fields comes to the same.
fn keep_distinct(list: &mut SchemaBuf) {
    let item = list.view().items();
    let is_scalar = |schema: Schema| {
        !schema.is_nullable()
            && (schema.is_int_or_string() || !["", "array", "object"].contains(&schema.type_()))
    };
    let is_key =
        |(name, schema)| is_scalar(schema) && (item.requires(name) || schema.default().is_some());
    let keys = Vec::from_iter(item.properties().map(|(name, _)| name.to_owned()));
    if is_scalar(item) {
        list.set(Keyword::ListType, "set");
    } else if !keys.is_empty()
        && !item.is_nullable()
        && !item.allows_any_field()
        && item.properties().all(is_key)
    {
        list.set(Keyword::ListType, "map");
        list.set(Keyword::ListMapKeys, keys);
    }
}

fn constrain(node: &mut SchemaBuf, shape: Option<&Shape>) {
    let has_list_type = node.view().entry(Keyword::ListType).is_some();
    let item = node.view().items();
    let is_conditions = ["type", "status", "lastTransitionTime"]
        .iter()
        .all(|field| item.requires(field));
    match shape {
        Some(Shape::BuiltIn(name)) if name.ends_with(".Quantity") => {
            node.set_if_absent(Keyword::Pattern, QUANTITY);
        }
        Some(Shape::Set) if !has_list_type => keep_distinct(node),
        // Without a list type, one writer's apply erases another's conditions.
        _ if is_conditions && !has_list_type => {
            node.set(Keyword::ListType, "map");
            node.set(Keyword::ListMapKeys, json!(["type"]));
        }
        _ => {}
    }
}

fn add_defaults(root: &mut SchemaBuf, has_status: bool) {
    root.edit_property("spec", |spec| default_to(spec, json!({})));
    // kstatus takes an object with no status for ready, but not one that lags its generation.
    root.edit_property("status", |status| {
        let generation = status.view().property("observedGeneration");
        if has_status
            && generation.type_() == "integer"
            && generation.get(Keyword::Minimum).as_f64() < Some(0.0)
        {
            default_to(status, json!({"observedGeneration": -1}));
        }
    });
}

/// Sets a default on an object, unless it has a rule that the default might break.
fn default_to(node: &mut SchemaBuf, default: Value) {
    let plain = [
        Keyword::Description,
        Keyword::Nullable,
        Keyword::Properties,
        Keyword::Title,
        Keyword::Type,
    ];
    if node.view().type_() == "object" && node.view().has_only(&plain) {
        node.set(Keyword::Default, default);
    }
}
