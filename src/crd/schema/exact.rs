//! The CRD of a type that asks for its schema to be taken literally, as imported types do.
//!
//! kube makes every `Option` nullable and rearranges alternatives, so such a schema is made from
//! schemars's own instead. In it `x-crd-KEYWORD` stands for a keyword that kube must not see, and a
//! keyword whose value is null is left out.

use serde_json::{Map, Value, json};

use super::{Keyword, SchemaBuf};
use crate::formats::json::{list, text};

/// On the struct that derives `CustomResource`. Its value holds what `#[kube]` has no setting for.
pub const EXACT: &str = "x-exact-schema";
const VERBATIM: &str = "x-crd-";
/// On a status that the CRD does not describe.
pub const OMITTED: &str = "x-omitted";
/// Opens a doc comment whose text would otherwise be read as Markdown or as a test.
pub const TEXT_FENCE: &str = "text\n";

type Node = Map<String, Value>;

/// The spelling under which `keyword` gets past schemars and kube unchanged.
pub fn verbatim(keyword: Keyword) -> String {
    format!("{VERBATIM}{keyword}")
}

impl SchemaBuf {
    /// Whether the CRD has `keyword`, whatever the Rust type would give.
    pub fn set_verbatim(&mut self, keyword: Keyword, is_set: bool) {
        self.set_spelt(&verbatim(keyword), is_set);
    }
}

/// Rewrites a derived `definition` from `schema`. Returns false if the type does not ask for that.
pub fn make_exact(definition: &mut Value, schema: &Value) -> bool {
    let spec = text(&schema["properties"]["spec"]["$ref"]).trim_start_matches("#/$defs/");
    let settings = schema.get(EXACT).or(schema["$defs"][spec].get(EXACT));
    let Some(settings) = settings.filter(|_| definition.is_object()) else {
        return false;
    };
    let mut root = inlined(schema, &schema["$defs"], &mut Vec::new());
    for (keyword, value) in settings["root"].as_object().into_iter().flatten() {
        root[keyword] = value.clone();
    }
    if let Some(root) = root.as_object_mut() {
        root.retain(|keyword, value| keyword != "required" || !list(value).is_empty());
    }
    if let Some(metadata) = settings.get("metadata") {
        root["properties"]["metadata"] = metadata.clone();
    }
    let spec = &mut definition["spec"];
    spec["versions"][0]["schema"] = json!({"openAPIV3Schema": root});
    if let Some(conversion) = settings.get("conversion") {
        spec["conversion"] = conversion.clone();
    }
    if let Some(name) = settings.get("listKind") {
        spec["names"]["listKind"] = name.clone();
    }
    true
}

fn inlined<'a>(schema: &'a Value, definitions: &'a Value, entered: &mut Vec<&'a str>) -> Value {
    let mut node = merged(schema, definitions, entered);
    node.retain(|keyword, value| !value.is_null() && !["$defs", EXACT].contains(&keyword.as_str()));
    if let Some(Value::Array(types)) = node.get("type") {
        node["type"] = types
            .iter()
            .find(|type_| *type_ != "null")
            .cloned()
            .unwrap_or_default();
    }
    if node
        .get("additionalProperties")
        .is_some_and(Value::is_boolean)
    {
        let is_open = node.remove("additionalProperties") == Some(true.into());
        node.extend(is_open.then(|| {
            (
                Keyword::PreserveUnknownFields.as_str().to_owned(),
                true.into(),
            )
        }));
    }
    if !node.contains_key("type") && !node.contains_key(Keyword::IntOrString.as_str()) {
        node.insert(
            Keyword::PreserveUnknownFields.as_str().to_owned(),
            true.into(),
        );
    }
    if let Some(Value::String(description)) = node.get_mut("description") {
        *description = unfenced(description).to_owned();
    }
    let verbatim = node
        .keys()
        .filter_map(|keyword| keyword.strip_prefix(VERBATIM));
    for keyword in verbatim.map(str::to_owned).collect::<Vec<_>>() {
        match node.remove(&format!("{VERBATIM}{keyword}")) {
            Some(Value::Bool(false)) => node.remove(&keyword),
            value => node.insert(keyword, value.unwrap_or_default()),
        };
    }
    node.into()
}

/// A node's own keywords, over those of the type that it refers to or makes optional.
fn merged<'a>(schema: &'a Value, definitions: &'a Value, entered: &mut Vec<&'a str>) -> Node {
    let mut node = Node::new();
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let base = match (keyword.as_str(), list(value)) {
            ("$ref", _) => {
                let name = text(value).trim_start_matches("#/$defs/");
                // A cycle is reported from the shapes.
                if entered.contains(&name) {
                    continue;
                }
                entered.push(name);
                let base = merged(&definitions[name], definitions, entered);
                entered.pop();
                base
            }
            ("anyOf", [some, none]) if none["type"] == "null" => merged(some, definitions, entered),
            // How schemars writes an enum once a variant has a doc comment.
            ("oneOf", variants) if variants.iter().all(|variant| variant["type"] == "string") => {
                let values = variants
                    .iter()
                    .flat_map(|variant| list(&variant["enum"]).iter().chain(variant.get("const")));
                let base = [
                    ("type", json!("string")),
                    ("enum", values.cloned().collect()),
                ];
                base.into_iter()
                    .map(|(keyword, value)| (keyword.to_owned(), value))
                    .collect()
            }
            _ => {
                node.insert(keyword.clone(), below(keyword, value, definitions, entered));
                continue;
            }
        };
        for (keyword, value) in base {
            node.entry(keyword).or_insert(value);
        }
    }
    node
}

fn below<'a>(
    keyword: &str,
    value: &'a Value,
    definitions: &'a Value,
    entered: &mut Vec<&'a str>,
) -> Value {
    match (keyword, value) {
        ("properties", Value::Object(fields)) => {
            let fields = fields
                .iter()
                .map(|(name, field)| (name.clone(), inlined(field, definitions, entered)));
            Value::Object(fields.filter(|(_, field)| field[OMITTED] != true).collect())
        }
        ("items", _) | ("additionalProperties", Value::Object(_)) => {
            inlined(value, definitions, entered)
        }
        _ => value.clone(),
    }
}

fn unfenced(description: &str) -> &str {
    let fence = &description[..description.len() - description.trim_start_matches('`').len()];
    let inside = description[fence.len()..].strip_prefix(TEXT_FENCE);
    let inside = inside.and_then(|rest| rest.strip_suffix(fence)?.strip_suffix('\n'));
    inside.filter(|_| fence.len() >= 3).unwrap_or(description)
}
