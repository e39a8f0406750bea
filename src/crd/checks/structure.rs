//! The rules of a structural schema, and defaults that must fit theirs.

use super::{Check, Flaw, pattern};
use crate::crd::schema::{self, Keyword, Schema};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const CURE: &str = "change the type, or its #[schemars] or #[x_kube] attributes";

pub(super) fn flaws(root: Schema) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut metadata = root.property("metadata").properties();
    if let Some((name, _)) = metadata.find(|(it, _)| *it != "name" && *it != "generateName") {
        let message = format!("only the name can be constrained, not `{name}`");
        flaws.push(Flaw::new(Check::Structural, ".metadata", message, CURE));
    }
    root.walk(|path, node| {
        let pattern = node.pattern().and_then(pattern::compile_error);
        let broken = [basics(node), lists(node), alternatives(node), pattern];
        flaws.extend(
            broken
                .into_iter()
                .flatten()
                .map(|it| Flaw::new(Check::Structural, path, it, CURE)),
        );
        let default = node.default();
        for violation in default
            .into_iter()
            .flat_map(|it| schema::violations_with_rules(node, it, false))
        {
            let message = format!("its default{} {}", violation.path, violation.message);
            flaws.push(Flaw::new(
                Check::Default,
                path,
                message,
                "change the default or the constraint",
            ));
        }
        true
    });
    flaws
}

fn first_broken<const N: usize>(rules: [(bool, &str); N]) -> Option<String> {
    rules
        .into_iter()
        .find_map(|(broken, it)| broken.then(|| it.to_owned()))
}

fn basics(node: Schema) -> Option<String> {
    if let Some(keyword) = Keyword::UNSUPPORTED
        .into_iter()
        .find(|it| node.entry(*it).is_some())
    {
        return Some(format!("a CRD cannot use `{keyword}`"));
    }
    let type_ = node.type_();
    let has_fields = node.properties().next().is_some();
    let values = node.get(Keyword::AdditionalProperties);
    let may_lack_type =
        type_.is_empty() && (node.is_int_or_string() || node.preserves_unknown_fields());
    first_broken([
        (
            !TYPES.contains(&type_) && !may_lack_type,
            "it needs one of the six JSON types",
        ),
        (
            type_ == "array" && !node.items().exists(),
            "a list needs one schema for its items",
        ),
        (
            has_fields && (values.is_object() || values == false),
            "it cannot have both `properties` and `additionalProperties`",
        ),
        (
            node.get(Keyword::UniqueItems) == true,
            "a CRD cannot use `uniqueItems`; use the list type `set`",
        ),
        (
            node.get(Keyword::PreserveUnknownFields) == false,
            "preserving unknown fields can be true or absent, not false",
        ),
        (
            node.is_int_or_string() && node.preserves_unknown_fields(),
            "an integer or string has no fields to preserve",
        ),
        (
            node.is_embedded_resource() && type_ != "object",
            "an embedded resource must be an object",
        ),
        (
            node.is_embedded_resource() && !has_fields && !node.preserves_unknown_fields(),
            "an embedded resource needs fields, or to preserve unknown ones",
        ),
        (
            node.has(Keyword::MapType) && type_ != "object",
            "only an object has a map type",
        ),
        (
            !["", "atomic", "granular"].contains(&node.map_type()),
            "a map type is `atomic` or `granular`",
        ),
    ])
}

fn lists(node: Schema) -> Option<String> {
    let (list_type, keys, item) = (
        node.list_type(),
        Vec::from_iter(node.list_keys()),
        node.items(),
    );
    let is_atomic = match item.type_() {
        "object" => item.map_type() == "atomic",
        _ => ["", "atomic"].contains(&item.list_type()),
    };
    let general = first_broken([
        (
            !list_type.is_empty() && node.type_() != "array",
            "only a list has a list type",
        ),
        (
            !["", "atomic", "map", "set"].contains(&list_type),
            "a list type is `atomic`, `map` or `set`",
        ),
        (
            (list_type == "map") == keys.is_empty(),
            "the list type `map` and its keys go together",
        ),
        (
            list_type == "set" && !is_atomic,
            "the items of a set must be scalars, or marked atomic",
        ),
        (
            ["map", "set"].contains(&list_type) && item.is_nullable(),
            "the items of a map or set cannot be null",
        ),
        (
            item.is_nullable() && item.enum_values().is_some(),
            "the server refuses every null in a list of enums, so it cannot hold `Option`s",
        ),
    ]);
    general.or_else(|| {
        keys.iter().find_map(|key| {
            let field = item.property(key);
            let why = first_broken([
                (field.json().is_null(), "is not a field of the items"),
                (
                    ["array", "object"].contains(&field.type_()),
                    "must be a scalar",
                ),
                (
                    !item.requires(key) && field.default().is_none(),
                    "must be required or have a default",
                ),
                (field.is_nullable(), "cannot be null"),
            ])?;
            Some(format!("its key `{key}` {why}"))
        })
    })
}

/// Inside `anyOf` and its like a schema may constrain values, but not say what they are.
fn alternatives(node: Schema) -> Option<String> {
    let forbidden = [
        Keyword::AdditionalProperties,
        Keyword::Default,
        Keyword::Description,
        Keyword::Nullable,
        Keyword::Title,
        Keyword::Type,
    ];
    let may_name_types = node.is_int_or_string();
    let mut pending: Vec<Schema> = node.alternatives().collect();
    while let Some(option) = pending.pop() {
        let mut keywords = forbidden
            .iter()
            .filter(|it| **it != Keyword::Type || !may_name_types);
        if let Some(keyword) = keywords.find(|it| option.entry(**it).is_some_and(|it| it != false))
        {
            return Some(format!("its alternatives cannot set `{keyword}`"));
        }
        pending.extend(
            option
                .alternatives()
                .chain(option.children().map(|(_, it)| it)),
        );
    }
    None
}
