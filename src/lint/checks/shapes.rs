//! Rust types that have no Kubernetes schema.

use crate::{
    crd::schema::Shape,
    diagnostic::Result,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Flaw, Lint},
    },
    model::description::Crd,
};

pub const CHECK: Check = Check {
    lints: &[SCHEMA_SHAPE, NULL_ENUM],
    run: Run::Project(findings),
};

const SCHEMA_SHAPE: Lint = Lint::error("schema-shape");
const NULL_ENUM: Lint = Lint::warning("null-enum");

const ONE_FIELD_EACH: &str = "use a struct with an optional field for each case";
const OR_ANY_JSON: &str = "or give up checking it, with #[schemars(with = \"serde_json::Value\")]";

fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let mut findings = Vec::new();
    for crd in &subject.description.crds {
        let mut flaws = flaws(crd);
        if crd.error.is_none() {
            flaws.extend(null_enums(crd));
        }
        findings.extend(flaws.into_iter().map(|flaw| Finding::of(flaw, crd)));
    }
    Ok(findings)
}

pub fn flaws(crd: &Crd) -> Vec<Flaw> {
    let shapes = crd.shapes.iter();
    let mut flaws: Vec<Flaw> = shapes
        .filter_map(|(path, shape)| {
            let (message, cure) = explain(shape, crd.error.is_some())?;
            Some(Flaw::new(
                SCHEMA_SHAPE,
                path,
                message,
                format!("{cure}; {OR_ANY_JSON}"),
            ))
        })
        .collect();
    if let Some(panic) = crd.error.as_ref().filter(|_| flaws.is_empty()) {
        let message = format!("its schema cannot be derived: {panic}");
        flaws.push(Flaw::new(
            SCHEMA_SHAPE,
            "",
            message,
            "simplify the type that this names",
        ));
    }
    flaws
}

/// The server drops such a null from a create or an update, but not from an apply.
fn null_enums(crd: &Crd) -> impl Iterator<Item = Flaw> {
    let shapes = crd.shapes.iter().filter(|_| !crd.exact);
    let found = shapes.filter(|(_, shape)| **shape == Shape::NullEnum);
    found.map(|(path, _)| {
        let message =
            "serde writes its `None` as null, which server-side apply refuses for an enum";
        let cure = "add #[serde(skip_serializing_if = \"Option::is_none\")]";
        Flaw::new(NULL_ENUM, path, message, cure)
    })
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shape_without_a_schema_is_explained() {
        let cycle = Shape::Cycle(["A", "B", "A"].map(str::to_owned).into());
        for (shape, error, expected) in [
            (Shape::Set, None, ""),
            (Shape::IntOrString, None, ""),
            (Shape::ClashingVariants, None, ""),
            (Shape::UnitAndDataVariants, None, ""),
            (
                cycle,
                None,
                ".a: a schema cannot be recursive, and this is: A -> B -> A",
            ),
            (
                Shape::NonStringKeys,
                None,
                ".a: a map's keys must be plain strings",
            ),
            (
                Shape::Unit,
                None,
                ".a: `()` and unit structs are null, which is no type",
            ),
            (
                Shape::Tuple,
                None,
                ".a: a tuple's items have different schemas, and a list can have only one",
            ),
            (
                Shape::FlattenedMap,
                None,
                ".a: an object cannot have both named fields and a flattened, typed map",
            ),
            (
                Shape::UntaggedMix,
                None,
                ".a: this untagged enum's variants have different types, and a field can have only one",
            ),
            (
                Shape::UnitAndDataVariants,
                Some("why"),
                ".a: this enum's unit variants are strings and its others are objects",
            ),
            (
                Shape::ClashingVariants,
                Some("why"),
                ".a: this enum's variants give one field different schemas, as #[serde(tag)] does",
            ),
            (
                Shape::Set,
                Some("why"),
                ": its schema cannot be derived: why",
            ),
        ] {
            let crd = json!({"type": "a::A", "shapes": {".a": shape}, "error": error});
            let flaws = flaws(&serde_json::from_value(crd).unwrap()).into_iter();
            assert_eq!(
                String::from_iter(flaws.map(|flaw| format!("{}: {}", flaw.path, flaw.message))),
                expected
            );
        }
    }
}
