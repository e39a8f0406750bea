//! What the Rust types say that kube's derived CRD has lost, read from schemars's own schema.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Schema;
use crate::formats::json::{list, text};

/// By path.
pub type Shapes = BTreeMap<String, Shape>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shape {
    /// A type of Kubernetes's, by its OpenAPI name.
    BuiltIn(String),
    Set,
    IntOrString,
    /// The rest have no Kubernetes schema.
    Cycle(Vec<String>),
    Tuple,
    NonStringKeys,
    FlattenedMap,
    Unit,
    UntaggedMix,
    UnitAndDataVariants,
    ClashingVariants,
}

/// The built-in types that matter inside another built-in type too.
const NEEDING_CARE: [&str; 4] = [".Quantity", ".RawExtension", ".FieldsV1", ".JSON"];

pub fn shapes_in(schema: &Value) -> Shapes {
    let mut reader = Reader {
        definitions: &schema["$defs"],
        entered: Vec::new(),
        shapes: Shapes::new(),
    };
    reader.read(schema, "");
    reader.shapes
}

struct Reader<'a> {
    definitions: &'a Value,
    entered: Vec<&'a str>,
    shapes: Shapes,
}

impl<'a> Reader<'a> {
    fn read(&mut self, node: &'a Value, path: &str) {
        if let Some(name) = referent(node) {
            return self.enter(name, path);
        }
        let variants = ["oneOf", "anyOf"]
            .map(|keyword| list(&node[keyword]))
            .into_iter()
            .flatten();
        let variants: Vec<&Value> = variants.filter(|it| it["type"] != "null").collect();
        if let Some(shape) = self.of_enum(node, &variants).or_else(|| of_node(node)) {
            self.shapes.insert(path.to_owned(), shape);
        }
        for part in variants.into_iter().chain(list(&node["allOf"])) {
            self.read(part, path);
        }
        for (step, child) in Schema::new(node).children() {
            self.read(child.json(), &format!("{path}{step}"));
        }
    }

    fn enter(&mut self, name: &'a str, path: &str) {
        let is_built_in = |name: &&str| name.starts_with("io.k8s.");
        if let Some(start) = self.entered.iter().position(|it| *it == name) {
            let cycle = self.entered[start..].iter().chain([&name]);
            let cycle = cycle.map(|it| it.rsplit('.').next().unwrap_or(it).to_owned());
            self.shapes
                .insert(path.to_owned(), Shape::Cycle(cycle.collect()));
            return;
        }
        let needs_care = NEEDING_CARE.iter().any(|it| name.ends_with(it));
        if is_built_in(&name) && (needs_care || !self.entered.iter().any(is_built_in)) {
            self.shapes
                .insert(path.to_owned(), Shape::BuiltIn(name.to_owned()));
        }
        self.entered.push(name);
        self.read(&self.definitions[name], path);
        self.entered.pop();
    }

    fn of_enum(&self, node: &Value, variants: &[&'a Value]) -> Option<Shape> {
        let resolve = |it: &&'a Value| referent(it).map_or(*it, |name| &self.definitions[name]);
        let variants: Vec<&Value> = variants.iter().map(resolve).collect();
        let types = variants.iter().filter_map(|it| it["type"].as_str());
        let types = Vec::from_iter(types.collect::<BTreeSet<_>>());
        let mut seen: BTreeMap<&str, &Value> = BTreeMap::new();
        let mut all_fields = variants.iter().flat_map(|it| Schema::new(it).properties());
        let clash = all_fields.any(|(name, field)| {
            seen.insert(name, field.json())
                .is_some_and(|it| it != field.json())
        });
        match types[..] {
            ["integer", "string"] => Some(Shape::IntOrString),
            ["integer", "number"] => None,
            [_, _, ..] if node["oneOf"].is_array() => Some(Shape::UnitAndDataVariants),
            [_, _, ..] => Some(Shape::UntaggedMix),
            _ => clash.then_some(Shape::ClashingVariants),
        }
    }
}

fn of_node(node: &Value) -> Option<Shape> {
    let typed_values = node["additionalProperties"]
        .as_object()
        .is_some_and(|it| !it.is_empty());
    let shapes = [
        (node["uniqueItems"] == true, Shape::Set),
        (node["prefixItems"].is_array(), Shape::Tuple),
        (node["patternProperties"].is_object(), Shape::NonStringKeys),
        (
            typed_values && Schema::new(node).properties().next().is_some(),
            Shape::FlattenedMap,
        ),
        (node["type"] == "null", Shape::Unit),
    ];
    shapes
        .into_iter()
        .find_map(|(holds, shape)| holds.then_some(shape))
}

fn referent(node: &Value) -> Option<&str> {
    text(&node["$ref"]).strip_prefix("#/$defs/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn shapes_are_read_from_the_schema_that_schemars_makes() {
        let cycle = Shape::Cycle(vec!["Tree".to_owned(); 2]);
        for (field, expected) in [
            ("{type: string}", None),
            ("{anyOf: [{type: string}, {type: 'null'}]}", None),
            ("{anyOf: [{type: integer}, {type: number}]}", None),
            ("{uniqueItems: true}", Some((".a", Shape::Set))),
            ("{items: {prefixItems: []}}", Some((".a[*]", Shape::Tuple))),
            (
                "{patternProperties: {}}",
                Some((".a", Shape::NonStringKeys)),
            ),
            (
                "{properties: {b: {}}, additionalProperties: {type: string}}",
                Some((".a", Shape::FlattenedMap)),
            ),
            ("{type: 'null'}", Some((".a", Shape::Unit))),
            (
                "{anyOf: [{type: string}, {type: integer}]}",
                Some((".a", Shape::IntOrString)),
            ),
            (
                "{anyOf: [{type: string}, {type: object}]}",
                Some((".a", Shape::UntaggedMix)),
            ),
            (
                "{oneOf: [{type: string}, {type: object}]}",
                Some((".a", Shape::UnitAndDataVariants)),
            ),
            (
                "{oneOf: [{properties: {t: {const: A}}}, {properties: {t: {const: B}}}]}",
                Some((".a", Shape::ClashingVariants)),
            ),
            (
                "{$ref: '#/$defs/io.k8s.Pod'}",
                Some((".a", Shape::BuiltIn("io.k8s.Pod".to_owned()))),
            ),
            ("{$ref: '#/$defs/Tree'}", Some((".a[*]", cycle))),
        ] {
            let definitions = flow("{io.k8s.Pod: {}, Tree: {items: {$ref: '#/$defs/Tree'}}}");
            let schema = json!({"properties": {"a": flow(field)}, "$defs": definitions});
            let expected = expected.map(|(path, shape)| (path.to_owned(), shape));
            assert_eq!(shapes_in(&schema), Shapes::from_iter(expected), "{field}");
        }
    }
}
