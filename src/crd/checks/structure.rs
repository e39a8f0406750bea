//! The rules of a structural schema, and defaults that must fit theirs.

use serde_json::Value;

use super::{Check, Flaw, pattern};
use crate::{
    crd::schema::{
        self, EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE, fields,
    },
    formats::json::{list, text},
};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const UNSUPPORTED: [&str; 6] = [
    "$ref",
    "additionalItems",
    "definitions",
    "dependencies",
    "id",
    "patternProperties",
];
const CURE: &str = "change the type, or its #[schemars] or #[x_kube] attributes";

pub(super) fn flaws(root: &Value) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut metadata = fields(&root["properties"]["metadata"]);
    if let Some((name, _)) = metadata.find(|(it, _)| *it != "name" && *it != "generateName") {
        let message = format!("only the name can be constrained, not `{name}`");
        flaws.push(Flaw::new(Check::Structural, ".metadata", message, CURE));
    }
    schema::walk(root, "", &mut |path, node| {
        let pattern = node["pattern"].as_str().and_then(pattern::compile_error);
        let broken = [basics(node), lists(node), alternatives(node), pattern];
        flaws.extend(
            broken
                .into_iter()
                .flatten()
                .map(|it| Flaw::new(Check::Structural, path, it, CURE)),
        );
        let default = node.get("default").filter(|it| !it.is_null());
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

fn basics(node: &Value) -> Option<String> {
    if let Some(keyword) = UNSUPPORTED.iter().find(|it| node.get(it).is_some()) {
        return Some(format!("a CRD cannot use `{keyword}`"));
    }
    let type_ = text(&node["type"]);
    let has_fields = fields(node).next().is_some();
    let values = &node["additionalProperties"];
    let may_lack_type = type_.is_empty() && (node[INT_OR_STRING] == true || node[PRESERVE] == true);
    first_broken([
        (
            !TYPES.contains(&type_) && !may_lack_type,
            "it needs one of the six JSON types",
        ),
        (
            type_ == "array" && !node["items"].is_object(),
            "a list needs one schema for its items",
        ),
        (
            has_fields && (values.is_object() || values == false),
            "it cannot have both `properties` and `additionalProperties`",
        ),
        (
            node["uniqueItems"] == true,
            "a CRD cannot use `uniqueItems`; use the list type `set`",
        ),
        (
            node[PRESERVE] == false,
            "preserving unknown fields can be true or absent, not false",
        ),
        (
            node[INT_OR_STRING] == true && node[PRESERVE] == true,
            "an integer or string has no fields to preserve",
        ),
        (
            node[EMBEDDED] == true && type_ != "object",
            "an embedded resource must be an object",
        ),
        (
            node[EMBEDDED] == true && !has_fields && node[PRESERVE] != true,
            "an embedded resource needs fields, or to preserve unknown ones",
        ),
        (
            !node[MAP_TYPE].is_null() && type_ != "object",
            "only an object has a map type",
        ),
        (
            !["", "atomic", "granular"].contains(&text(&node[MAP_TYPE])),
            "a map type is `atomic` or `granular`",
        ),
    ])
}

fn lists(node: &Value) -> Option<String> {
    let (list_type, keys, item) = (
        text(&node[LIST_TYPE]),
        list(&node[LIST_KEYS]),
        &node["items"],
    );
    let is_atomic = match text(&item["type"]) {
        "object" => item[MAP_TYPE] == "atomic",
        _ => ["", "atomic"].contains(&text(&item[LIST_TYPE])),
    };
    let general = first_broken([
        (
            !list_type.is_empty() && node["type"] != "array",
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
            ["map", "set"].contains(&list_type) && item["nullable"] == true,
            "the items of a map or set cannot be null",
        ),
        (
            item["nullable"] == true && item["enum"].is_array(),
            "the server refuses every null in a list of enums, so it cannot hold `Option`s",
        ),
    ]);
    general.or_else(|| {
        keys.iter().map(text).find_map(|key| {
            let field = &item["properties"][key];
            let why = first_broken([
                (field.is_null(), "is not a field of the items"),
                (
                    ["array", "object"].contains(&text(&field["type"])),
                    "must be a scalar",
                ),
                (
                    !schema::requires(item, key) && field["default"].is_null(),
                    "must be required or have a default",
                ),
                (field["nullable"] == true, "cannot be null"),
            ])?;
            Some(format!("its key `{key}` {why}"))
        })
    })
}

/// Inside `anyOf` and its like a schema may constrain values, but not say what they are.
fn alternatives(node: &Value) -> Option<String> {
    fn options(node: &Value) -> impl Iterator<Item = &Value> {
        let lists = ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .flat_map(|it| list(&node[it]));
        lists.chain(node.get("not"))
    }
    let forbidden = [
        "additionalProperties",
        "default",
        "description",
        "nullable",
        "title",
        "type",
    ];
    let may_name_types = node[INT_OR_STRING] == true;
    let mut pending: Vec<&Value> = options(node).collect();
    while let Some(option) = pending.pop() {
        let mut keywords = forbidden
            .iter()
            .filter(|it| **it != "type" || !may_name_types);
        if let Some(keyword) = keywords.find(|it| option.get(it).is_some_and(|it| it != false)) {
            return Some(format!("its alternatives cannot set `{keyword}`"));
        }
        pending.extend(options(option).chain(schema::children(option).map(|(_, it)| it)));
    }
    None
}
