//! Recognises Kubernetes' own types in a CRD that does not say where it has them.

use std::collections::BTreeSet;

use crate::{
    crd::schema::{Schema, Shape, Shapes},
    scaffold::built_in,
};

/// An object with only such fields could be of anybody's type.
const COMMON_FIELDS: [&str; 9] = [
    "host",
    "key",
    "kind",
    "name",
    "namespace",
    "path",
    "port",
    "type",
    "value",
];

/// Takes an object for a built-in type if it has no other fields, and most of that type's. It may have been
/// made from an earlier version of Kubernetes, which had fewer.
pub fn shapes_in(schema: Schema) -> Shapes {
    let fields_of =
        |schema: Schema| BTreeSet::from_iter(schema.properties().map(|(name, _)| name.to_owned()));
    let types = built_in::schemas();
    let types = Vec::from_iter(
        types
            .iter()
            .map(|(name, type_)| (name, fields_of(Schema::new(type_)))),
    );
    let mut shapes = Shapes::new();
    schema.walk(|path, node| {
        let fields = fields_of(node);
        let is_telling = fields.len() > 1
            && fields
                .iter()
                .any(|field| !COMMON_FIELDS.contains(&&**field));
        if !is_telling || ["", ".spec"].contains(&path) {
            return true;
        }
        let found = types
            .iter()
            .find(|(_, own)| fields.is_subset(own) && fields.len() * 3 >= own.len() * 2);
        shapes.extend(found.map(|(name, _)| (path.to_owned(), Shape::BuiltIn(name.to_string()))));
        found.is_none()
    });
    shapes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn a_type_is_known_by_its_fields_unless_they_are_common_words() {
        let schema = flow(
            "properties: {spec: {properties: {
                resources: {properties: {limits: {}, requests: {}}},
                tolerations: {items: {properties: {effect: {}, key: {}, operator: {}, value: {}}}},
                setting: {properties: {name: {}, value: {}}},
                quota: {properties: {limits: {}, period: {}}}}}}",
        );
        let paths = Vec::from_iter(shapes_in(Schema::new(&schema)).into_keys());
        assert_eq!(paths, [".spec.resources", ".spec.tolerations[*]"]);
    }
}
