//! The rules of a structural schema, and defaults that must fit theirs.

use super::pattern;
use crate::{
    crd::schema::{self, Keyword, Schema},
    lint::{
        check::{Check, Run},
        finding::{Flaw, Lint},
    },
};

pub const CHECK: Check = Check {
    lints: &[STRUCTURAL, SERVER_SIDE_APPLY, DEFAULT],
    run: Run::EachVersion(|version| flaws(version.schema())),
};

const STRUCTURAL: Lint = Lint::error("structural");
const SERVER_SIDE_APPLY: Lint = Lint::error("server-side-apply");
const DEFAULT: Lint = Lint::error("default");

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
const CURE: &str = "change the type, or its #[schemars] or #[x_kube] attributes";

fn flaws(root: Schema) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut metadata = root.property("metadata").properties();
    if let Some((name, _)) = metadata.find(|(name, _)| *name != "name" && *name != "generateName") {
        let message = format!("only the name can be constrained, not `{name}`");
        flaws.push(Flaw::new(STRUCTURAL, ".metadata", message, CURE));
    }
    root.walk(|path, node| {
        let pattern = node.pattern().and_then(pattern::compile_error);
        let broken = [basics(node), lists(node), alternatives(node), pattern];
        flaws.extend(
            broken
                .into_iter()
                .flatten()
                .map(|message| Flaw::new(STRUCTURAL, path, message, CURE)),
        );
        let is_set = node.list_type() == "set" && lists(node).is_none();
        if is_set && ["array", "object"].contains(&node.items().type_()) {
            let message = "server-side apply refuses any set of objects or lists";
            let cure = "use the list type `map` with keys, or `atomic`";
            flaws.push(Flaw::new(SERVER_SIDE_APPLY, path, message, cure));
        }
        let default = node.default();
        for violation in default
            .into_iter()
            .flat_map(|value| schema::violations_with_rules(node, value, false))
        {
            let message = format!("its default{} {}", violation.path, violation.message);
            flaws.push(Flaw::new(
                DEFAULT,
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
        .find_map(|(broken, problem)| broken.then(|| problem.to_owned()))
}

fn basics(node: Schema) -> Option<String> {
    if let Some(keyword) = Keyword::UNSUPPORTED
        .into_iter()
        .find(|keyword| node.entry(*keyword).is_some())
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
    let list_type = node.list_type();
    let keys = Vec::from_iter(node.list_keys());
    let item = node.items();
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
            .filter(|keyword| **keyword != Keyword::Type || !may_name_types);
        if let Some(keyword) =
            keywords.find(|keyword| option.entry(**keyword).is_some_and(|value| value != false))
        {
            return Some(format!("its alternatives cannot set `{keyword}`"));
        }
        pending.extend(
            option
                .alternatives()
                .chain(option.children().map(|(_, child)| child)),
        );
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    fn found(root: &str) -> String {
        let flaws = flaws(Schema::new(&flow(root))).into_iter();
        Vec::from_iter(
            flaws.map(|flaw| format!("{}{}: {}", flaw.lint.name, flaw.path, flaw.message)),
        )
        .join("; ")
    }

    #[test]
    fn each_rule_of_a_structural_schema_is_checked() {
        for (schema, expected) in [
            ("{}", "it needs one of the six JSON types"),
            ("{type: text}", "it needs one of the six JSON types"),
            ("{type: string, $ref: a}", "a CRD cannot use `$ref`"),
            ("{type: array}", "a list needs one schema for its items"),
            (
                "{type: object, properties: {a: {type: string}}, additionalProperties: false}",
                "it cannot have both `properties` and `additionalProperties`",
            ),
            (
                "{type: array, items: {type: string}, uniqueItems: true}",
                "a CRD cannot use `uniqueItems`; use the list type `set`",
            ),
            (
                "{type: object, x-kubernetes-preserve-unknown-fields: false}",
                "preserving unknown fields can be true or absent, not false",
            ),
            (
                "{x-kubernetes-int-or-string: true, x-kubernetes-preserve-unknown-fields: true}",
                "an integer or string has no fields to preserve",
            ),
            (
                "{type: string, x-kubernetes-embedded-resource: true}",
                "an embedded resource must be an object",
            ),
            (
                "{type: object, x-kubernetes-embedded-resource: true}",
                "an embedded resource needs fields, or to preserve unknown ones",
            ),
            (
                "{type: string, x-kubernetes-map-type: atomic}",
                "only an object has a map type",
            ),
            (
                "{type: object, x-kubernetes-map-type: set}",
                "a map type is `atomic` or `granular`",
            ),
            (
                "{type: string, x-kubernetes-list-type: set}",
                "only a list has a list type",
            ),
            (
                "{type: string, pattern: (a}",
                "the server cannot compile its pattern: unclosed group",
            ),
            (
                "{type: string, anyOf: [{type: string}]}",
                "its alternatives cannot set `type`",
            ),
            (
                "{type: object, not: {allOf: [{properties: {a: {default: 1}}}]}}",
                "its alternatives cannot set `default`",
            ),
        ] {
            assert_eq!(found(schema), format!("structural: {expected}"), "{schema}");
        }
    }

    #[test]
    fn a_list_type_must_suit_the_items() {
        for (list_type, keys, items, expected) in [
            (
                "bag",
                "[]",
                "{type: string}",
                "a list type is `atomic`, `map` or `set`",
            ),
            (
                "map",
                "[]",
                "{type: object}",
                "the list type `map` and its keys go together",
            ),
            (
                "set",
                "[k]",
                "{type: string}",
                "the list type `map` and its keys go together",
            ),
            (
                "set",
                "[]",
                "{type: object}",
                "the items of a set must be scalars, or marked atomic",
            ),
            (
                "set",
                "[]",
                "{type: string, nullable: true}",
                "the items of a map or set cannot be null",
            ),
            (
                "atomic",
                "[]",
                "{type: string, nullable: true, enum: [a]}",
                "the server refuses every null in a list of enums, so it cannot hold `Option`s",
            ),
            (
                "map",
                "[k]",
                "{type: object}",
                "its key `k` is not a field of the items",
            ),
            (
                "map",
                "[k]",
                "{type: object, properties: {k: {type: object}}}",
                "its key `k` must be a scalar",
            ),
            (
                "map",
                "[k]",
                "{type: object, properties: {k: {type: string}}}",
                "its key `k` must be required or have a default",
            ),
            (
                "map",
                "[k]",
                "{type: object, required: [k], properties: {k: {type: string, nullable: true}}}",
                "its key `k` cannot be null",
            ),
            (
                "set",
                "[]",
                "{type: object, x-kubernetes-map-type: atomic}",
                "server-side-apply: server-side apply refuses any set of objects or lists",
            ),
            (
                "map",
                "[k]",
                "{type: object, properties: {k: {type: string, default: a}}}",
                "",
            ),
        ] {
            let schema = format!(
                "{{type: array, items: {items}, x-kubernetes-list-type: {list_type}, x-kubernetes-list-map-keys: {keys}}}"
            );
            assert_eq!(
                found(&schema).trim_start_matches("structural: "),
                expected,
                "{schema}"
            );
        }
    }

    #[test]
    fn a_flaw_has_its_check_and_its_path() {
        for (name, field, expected) in [
            (
                "a",
                "{type: array, items: {}}",
                "structural.a[*]: it needs one of the six JSON types",
            ),
            (
                "a",
                "{type: integer, minimum: 1, default: 0}",
                "default.a: its default must be at least 1",
            ),
            (
                "a",
                "{type: object, default: {b: 1}, properties: {b: {type: string}}}",
                "default.a: its default.b must be of type string",
            ),
            (
                "a",
                "{type: integer, default: 0, x-kubernetes-validations: [{rule: self > 0, message: low}]}",
                "default.a: its default breaks a rule: low",
            ),
            (
                "metadata",
                "{type: object, properties: {labels: {type: object}}}",
                "structural.metadata: only the name can be constrained, not `labels`",
            ),
            (
                "metadata",
                "{type: object, properties: {name: {type: string}}}",
                "",
            ),
            (
                "a",
                "{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}",
                "",
            ),
            (
                "a",
                "{x-kubernetes-preserve-unknown-fields: true, x-ours: 1}",
                "",
            ),
        ] {
            assert_eq!(
                found(&format!(
                    "{{type: object, properties: {{{name}: {field}}}}}"
                )),
                expected,
                "{field}"
            );
        }
    }
}
