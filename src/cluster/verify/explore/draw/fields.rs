//! The fields of a spec, each with the edits that try it.

use std::{collections::BTreeMap, sync::Arc};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    pointer::{self, below},
    values::{Change, Node},
};
use crate::crd::schema::{Schema, Shape, Shapes, is_within};

/// Far more than any budget could try.
const MOST_FIELDS: usize = 5000;

/// What cases are drawn from.
pub struct Source<'a> {
    pub kind: &'a str,
    /// Of the whole object.
    pub schema: Schema<'a>,
    pub shapes: &'a Shapes,
    pub sample: &'a Value,
    pub other_samples: &'a [Value],
    /// By the kind and the path.
    pub given: &'a BTreeMap<String, Vec<Value>>,
}

pub struct Field {
    /// As in `.spec.ports[*].name`.
    pub path: String,
    pub pointer: String,
    /// The sample, with all that the field lies in.
    pub context: Arc<Value>,
    pub changes: Vec<Change>,
    pub is_leaf: bool,
    pub is_built_in: bool,
    pub names_address: bool,
    pub is_free_form: bool,
}

impl Source<'_> {
    pub fn fields(&self, random: &mut Rng) -> Vec<Field> {
        let given = |path: &str| self.given.get(&format!("{}{path}", self.kind));
        let spec = Node {
            path: ".spec".to_owned(),
            schema: self.schema.property("spec"),
            given: &given,
            is_port_of_address: false,
        };
        let mut fields = Vec::new();
        if spec.schema.exists() {
            self.enter(&spec, "/spec", self.sample, random, &mut fields);
        }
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
        let (mut path, mut schema) = (String::new(), self.schema);
        for step in pointer::steps(pointer) {
            let (end, next) = match schema.property(&step) {
                _ if schema.type_() == "array" => ("[*]".to_owned(), schema.items()),
                none if !none.exists() && schema.map_values().exists() => {
                    (".*".to_owned(), schema.map_values())
                }
                property => (format!(".{step}"), property),
            };
            (path, schema) = (path + &end, next);
        }
        path
    }

    /// Adds the fields below `node`.
    fn enter(
        &self,
        node: &Node,
        at: &str,
        object: &Value,
        random: &mut Rng,
        fields: &mut Vec<Field>,
    ) {
        let current = object.pointer(at).filter(|it| !it.is_null());
        let mut value = current.cloned().unwrap_or_else(|| node.likely());
        let children = if node.schema.type_() == "array" {
            value = node.grown(&value, 1);
            let index = random.usize(..value.as_array().map_or(1, Vec::len).max(1));
            vec![(node.item(), below(at, index), false)]
        } else if node.schema.map_values().exists() {
            value = node.grown(&json!(value.as_object().cloned().unwrap_or_default()), 1);
            let key = value.as_object().and_then(|it| it.keys().next());
            Vec::from_iter(key.map(|key| (node.map_value(), below(at, key), false)))
        } else {
            Vec::from_iter(node.schema.properties().map(|(name, _)| {
                let is_optional = !node.schema.requires(name);
                (node.property(name, &value), below(at, name), is_optional)
            }))
        };
        let Some(context) = pointer::with(object, at, Some(&value)).map(Arc::new) else {
            return;
        };
        for (child, at, is_optional) in children {
            if fields.len() >= MOST_FIELDS {
                return;
            }
            let is_leaf = child.schema.children().next().is_none() || child.given().is_some();
            let current = context.pointer(&at).filter(|it| !it.is_null());
            let seen = self.other_samples.iter().filter_map(|it| it.pointer(&at));
            // The changes of a list or a map add and remove whole entries.
            if is_leaf || !child.path.ends_with(['*', ']']) {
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
    pub fn objects(&self, (from, to): &Change) -> Option<[Value; 2]> {
        let with =
            |value: &Option<Value>| pointer::with(&self.context, &self.pointer, value.as_ref());
        Some([with(from)?, with(to)?])
    }

    /// `object` with that value, and with the containers that it needs for that.
    pub fn put_into(&self, object: &Value, value: Option<&Value>) -> Option<Value> {
        let edited = pointer::with(&self.context, &self.pointer, value)?;
        let ends = self.pointer.match_indices('/').map(|(end, _)| end);
        let mut places = ends.map(|end| &self.pointer[..end]);
        let place = places
            .find(|it| object.pointer(it).is_none())
            .unwrap_or(&self.pointer);
        pointer::with(object, place, edited.pointer(place))
    }
}
