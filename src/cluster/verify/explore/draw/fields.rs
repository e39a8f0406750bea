//! The fields of a spec, or of a kind that has them at its root, each with the edits that try it.

use std::{collections::BTreeMap, sync::Arc};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    pointer,
    values::{FieldEdit, SchemaNode},
};
use crate::{
    cluster::is_content,
    crd::schema::{Schema, Shape, Shapes, is_within},
    formats::json::{pointer_keys, pointer_to},
};

/// Drawing stops at this many fields, which is far more than any budget could try.
const MOST_FIELDS: usize = 5000;

/// What cases are drawn from.
pub struct Source<'a> {
    pub kind: &'a str,
    /// The schema of the whole object.
    pub schema: Schema<'a>,
    pub shapes: &'a Shapes,
    pub sample: &'a Value,
    pub other_samples: &'a [Value],
    /// The values that the author gave under `[verify.values]`, by the kind and the path.
    pub given: &'a BTreeMap<String, Vec<Value>>,
}

pub struct Field {
    /// The path in the schema, as in `.spec.ports[*].name`.
    pub path: String,
    pub pointer: String,
    /// The sample, with every list and object added that the field needs around it.
    pub context: Arc<Value>,
    pub changes: Vec<FieldEdit>,
    pub is_leaf: bool,
    pub is_built_in: bool,
    pub names_address: bool,
    pub is_free_form: bool,
}

/// A property, a list's item or a map's value, with its pointer.
struct Inner<'a> {
    node: SchemaNode<'a>,
    at: String,
    is_optional: bool,
}

impl<'a> Inner<'a> {
    fn required(node: SchemaNode<'a>, at: String) -> Self {
        Self {
            node,
            at,
            is_optional: false,
        }
    }
}

impl Source<'_> {
    pub fn fields(&self, random: &mut Rng) -> Vec<Field> {
        let given = |path: &str| self.given.get(&format!("{}{path}", self.kind));
        let root = SchemaNode {
            path: String::new(),
            schema: self.schema,
            given: &given,
            is_port_of_address: false,
        };
        let mut fields = Vec::new();
        self.enter(&root, "", self.sample, random, &mut fields);
        fields
    }

    /// Whether `path` is of one of Kubernetes' own types, which the author cannot give bounds.
    pub fn is_built_in(&self, path: &str) -> bool {
        self.shapes.iter().any(|(place, shape)| {
            matches!(shape, Shape::BuiltIn(name) if !name.ends_with(".Quantity"))
                && is_within(path, place)
        })
    }

    /// The path of the field at `pointer`.
    pub fn path_of(&self, pointer: &str) -> String {
        let mut path = String::new();
        let mut schema = self.schema;
        for step in pointer_keys(pointer) {
            let (end, next) = match schema.property(&step) {
                _ if schema.type_() == "array" => ("[*]".to_owned(), schema.items()),
                none if !none.exists() && schema.map_values().exists() => {
                    (".*".to_owned(), schema.map_values())
                }
                property => (format!(".{step}"), property),
            };
            path += &end;
            schema = next;
        }
        path
    }

    /// Adds the fields below `node`.
    fn enter(
        &self,
        node: &SchemaNode,
        at: &str,
        object: &Value,
        random: &mut Rng,
        fields: &mut Vec<Field>,
    ) {
        let current = object.pointer(at).filter(|value| !value.is_null());
        let mut value = current.cloned().unwrap_or_else(|| node.likely());
        let children = if node.schema.type_() == "array" {
            value = node.grown(&value, 1);
            let index = random.usize(..value.as_array().map_or(1, Vec::len).max(1));
            vec![Inner::required(
                node.item(),
                pointer_to(at, &index.to_string()),
            )]
        } else if node.schema.map_values().exists() {
            value = node.grown(&json!(value.as_object().cloned().unwrap_or_default()), 1);
            let key = value.as_object().and_then(|entries| entries.keys().next());
            Vec::from_iter(key.map(|key| Inner::required(node.map_value(), pointer_to(at, key))))
        } else {
            let properties = node
                .schema
                .properties()
                .filter(|(name, _)| !at.is_empty() || is_content(name));
            Vec::from_iter(properties.map(|(name, _)| Inner {
                node: node.property(name, &value),
                at: pointer_to(at, name),
                is_optional: !node.schema.requires(name),
            }))
        };
        let context = if at.is_empty() {
            Some(value)
        } else {
            pointer::with(object, at, Some(&value))
        };
        let Some(context) = context.map(Arc::new) else {
            return;
        };
        for Inner {
            node: child,
            at,
            is_optional,
        } in children
        {
            if fields.len() >= MOST_FIELDS {
                return;
            }
            let is_leaf = child.schema.children().next().is_none() || child.given().is_some();
            let current = context.pointer(&at).filter(|value| !value.is_null());
            let seen = self
                .other_samples
                .iter()
                .filter_map(|sample| sample.pointer(&at));
            // The changes of a list or a map add and remove whole entries. `spec` only holds the fields.
            let is_empty_spec = is_leaf
                && child.path == ".spec"
                && !child.schema.allows_any_field()
                && child.given().is_none();
            if is_leaf && !is_empty_spec
                || !child.path.ends_with(['*', ']']) && child.path != ".spec"
            {
                fields.push(Field {
                    changes: child.changes(current, &Vec::from_iter(seen.cloned()), is_optional),
                    path: child.path.clone(),
                    pointer: at.clone(),
                    context: context.clone(),
                    is_leaf,
                    is_free_form: is_leaf
                        && child.schema.allows_any_field()
                        && child.given().is_none(),
                    is_built_in: self.is_built_in(&node.path),
                    names_address: child.names_address(current.or(child.schema.default())),
                });
            }
            if !is_leaf {
                self.enter(&child, &at, &context, random, fields);
            }
        }
    }
}

impl Field {
    /// The object before and after one of its changes.
    pub fn objects(&self, FieldEdit { from, to }: &FieldEdit) -> Option<[Value; 2]> {
        let with =
            |value: &Option<Value>| pointer::with(&self.context, &self.pointer, value.as_ref());
        Some([with(from)?, with(to)?])
    }

    /// Returns `object` with the field set to `value`, and with any list or object that it needs around it.
    pub fn put_into(&self, object: &Value, value: Option<&Value>) -> Option<Value> {
        let edited = pointer::with(&self.context, &self.pointer, value)?;
        let outermost_missing = pointer::ancestors(&self.pointer)
            .filter(|ancestor| object.pointer(ancestor).is_none())
            .last();
        let place = outermost_missing.unwrap_or(&self.pointer);
        pointer::with(object, place, edited.pointer(place))
    }
}
