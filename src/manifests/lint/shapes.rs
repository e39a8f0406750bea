//! Rust types that have no Kubernetes schema.

use crate::{
    crd::{
        checks::{Check, Flaw},
        schema::Shape,
    },
    model::description::Crd,
};

const ONE_FIELD_EACH: &str = "use a struct with an optional field for each case";
const OR_ANY_JSON: &str = "or give up checking it, with #[schemars(with = \"serde_json::Value\")]";

pub(super) fn flaws(crd: &Crd) -> Vec<Flaw> {
    let shapes = crd.shapes.iter();
    let mut flaws: Vec<Flaw> = shapes
        .filter_map(|(path, shape)| {
            let (message, cure) = explain(shape, crd.error.is_some())?;
            Some(Flaw::new(
                Check::SchemaShape,
                path,
                message,
                format!("{cure}; {OR_ANY_JSON}"),
            ))
        })
        .collect();
    if let Some(panic) = crd.error.as_ref().filter(|_| flaws.is_empty()) {
        let message = format!("its schema cannot be derived: {panic}");
        flaws.push(Flaw::new(
            Check::SchemaShape,
            "",
            message,
            "simplify the type that this names",
        ));
    }
    flaws
}

/// kube merges the variants of an enum where it can, so only its failure makes those an error.
fn explain(shape: &Shape, derive_failed: bool) -> Option<(String, &'static str)> {
    let (message, cure) = match shape {
        Shape::Cycle(types) => {
            let message = format!(
                "a schema cannot be recursive, and this is: {}",
                types.join(" -> ")
            );
            return Some((
                message,
                "keep the items in a flat list, and have them refer to each other by name",
            ));
        }
        Shape::Tuple => (
            "a tuple's items have different schemas, and a list can have only one",
            "use a struct",
        ),
        Shape::NonStringKeys => (
            "a map's keys must be plain strings",
            "use String keys, or a list of structs",
        ),
        Shape::FlattenedMap => (
            "an object cannot have both named fields and a flattened, typed map",
            "make the map a field of its own, or flatten a map of serde_json::Value",
        ),
        Shape::Unit => (
            "`()` and unit structs are null, which is no type",
            "use bool, or a struct with braces",
        ),
        Shape::UntaggedMix => (
            "this untagged enum's variants have different types, and a field can have only one",
            ONE_FIELD_EACH,
        ),
        Shape::UnitAndDataVariants if derive_failed => (
            "this enum's unit variants are strings and its others are objects",
            "write each unit variant with braces, as `Never {}`",
        ),
        Shape::ClashingVariants if derive_failed => (
            "this enum's variants give one field different schemas, as #[serde(tag)] does",
            "remove the tag, so that each variant is a field of its own",
        ),
        _ => return None,
    };
    Some((message.to_owned(), cure))
}
