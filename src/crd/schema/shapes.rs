//! What the Rust types say that kube's derived CRD has lost, read from schemars's own schema.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Keyword, Schema, SchemaBuf, is_within};
use crate::formats::json::{identity, list, text};

/// By path.
pub type Shapes = BTreeMap<String, Shape>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shape {
    /// A type of Kubernetes's, by its OpenAPI name.
    BuiltIn(String),
    Set,
    IntOrString,
    /// An optional enum whose `None` serde writes as null. Not in a status, which is merged and not applied.
    NullEnum,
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

/// `always_written` has, for each definition, the fields that serde never skips.
pub fn shapes_in(schema: &Value, always_written: &Value) -> Shapes {
    let mut reader = Reader {
        always_written,
        definitions: &schema["$defs"],
        entered: Vec::new(),
        shapes: Shapes::new(),
    };
    reader.read(schema, "");
    reader.shapes
}

/// A `HashSet` is written in another order each time.
pub fn sort_sets_in_defaults(root: &mut SchemaBuf, shapes: &Shapes) {
    root.walk_mut(|path, node| {
        if let Some(default) = node.get_mut(Keyword::Default) {
            sort_sets(default, &[path.to_owned()], shapes);
        }
    });
}

/// A value has several `paths`, as it does not tell a field from the entry of a map.
fn sort_sets(value: &mut Value, paths: &[String], shapes: &Shapes) {
    let below = |steps: &[&str]| {
        let all = paths
            .iter()
            .flat_map(|path| steps.iter().map(move |step| format!("{path}{step}")));
        let leads_to_a_shape = |path: &String| {
            let next = shapes.range(path.clone()..).next();
            next.is_some_and(|(other, _)| other.starts_with(path))
        };
        Vec::from_iter(all.filter(leads_to_a_shape))
    };
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                sort_sets(field, &below(&[&format!(".{name}"), ".*"]), shapes);
            }
        }
        Value::Array(items) => {
            let item_paths = below(&["[*]"]);
            items
                .iter_mut()
                .for_each(|item| sort_sets(item, &item_paths, shapes));
            if paths
                .iter()
                .any(|path| shapes.get(path) == Some(&Shape::Set))
            {
                let key = |item: &Value| {
                    (
                        item.as_i64(),
                        item.as_str().map_or(identity(item), str::to_owned),
                    )
                };
                items.sort_by_cached_key(key);
            }
        }
        _ => {}
    }
}

struct Reader<'a> {
    always_written: &'a Value,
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
        let variants: Vec<&Value> = variants
            .filter(|variant| variant["type"] != "null")
            .collect();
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
        if let Some(start) = self.entered.iter().position(|entered| *entered == name) {
            let cycle = self.entered[start..].iter().chain([&name]);
            let cycle = cycle.map(|path| path.rsplit('.').next().unwrap_or(path).to_owned());
            self.shapes
                .insert(path.to_owned(), Shape::Cycle(cycle.collect()));
            return;
        }
        let needs_care = NEEDING_CARE.iter().any(|path| name.ends_with(path));
        if is_built_in(&name) && (needs_care || !self.entered.iter().any(is_built_in)) {
            self.shapes
                .insert(path.to_owned(), Shape::BuiltIn(name.to_owned()));
        }
        self.entered.push(name);
        self.read(&self.definitions[name], path);
        self.entered.pop();
        let definition = Schema::new(&self.definitions[name]);
        for field in list(&self.always_written[name]).iter().map(text) {
            let is_applied = !is_within(path, ".status");
            if is_applied && self.is_optional_enum(definition.property(field).json()) {
                self.shapes
                    .insert(format!("{path}.{field}"), Shape::NullEnum);
            }
        }
    }

    fn is_optional_enum(&self, field: &Value) -> bool {
        let is_listed =
            |variant: &Value| variant["enum"].is_array() || variant["const"].is_string();
        let is_enum = |variant: &Value| {
            let variants = list(&variant["oneOf"]);
            is_listed(variant) || !variants.is_empty() && variants.iter().all(is_listed)
        };
        match list(&field["anyOf"]) {
            [some, none] if none["type"] == "null" => {
                is_enum(referent(some).map_or(some, |name| &self.definitions[name]))
            }
            _ => list(&field["enum"]).contains(&Value::Null),
        }
    }

    fn of_enum(&self, node: &Value, variants: &[&'a Value]) -> Option<Shape> {
        let resolve =
            |schema: &&'a Value| referent(schema).map_or(*schema, |name| &self.definitions[name]);
        let variants: Vec<&Value> = variants.iter().map(resolve).collect();
        let types = variants
            .iter()
            .filter_map(|variant| variant["type"].as_str());
        let types = Vec::from_iter(types.collect::<BTreeSet<_>>());
        let mut seen: BTreeMap<&str, &Value> = BTreeMap::new();
        let mut all_fields = variants
            .iter()
            .flat_map(|variant| Schema::new(variant).properties());
        let clash = all_fields.any(|(name, field)| {
            seen.insert(name, field.json())
                .is_some_and(|earlier| earlier != field.json())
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
        .is_some_and(|fields| !fields.is_empty());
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
    fn a_default_has_its_sets_in_order_at_any_depth() {
        let shapes = [".a.set", ".a.map.*[*]"].map(|path| (path.to_owned(), Shape::Set));
        let schema = |default| json!({"properties": {"a": {"default": flow(default)}}});
        let given = "{set: [b, a], list: [b, a], map: {k: [[10, 9], [2, 1]]}}";
        let mut root = SchemaBuf::from_json(schema(given));
        sort_sets_in_defaults(&mut root, &shapes.into());
        let expected = "{set: [a, b], list: [b, a], map: {k: [[9, 10], [1, 2]]}}";
        assert_eq!(root.into_json(), schema(expected));
    }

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
            assert_eq!(
                shapes_in(&schema, &Value::Null),
                Shapes::from_iter(expected),
                "{field}"
            );
        }
    }
}
