//! Validates a value against a schema, as the API server would, formats and CEL aside.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Keyword, Schema};
use crate::{
    diagnostic::most_like,
    formats::json::{list, same},
};

pub struct Violation {
    pub path: String,
    pub message: String,
}

/// `is_resource` says that `value` is a whole object, whose metadata the schema does not describe.
pub fn violations(node: Schema, value: &Value, is_resource: bool) -> Vec<Violation> {
    let mut validator = Validator {
        violations: Vec::new(),
        knows_all_fields: true,
    };
    validator.value(node, value, "", is_resource);
    validator.violations
}

struct Validator {
    violations: Vec<Violation>,
    /// False inside `anyOf` and its like, which name only the fields that they constrain.
    knows_all_fields: bool,
}

impl Validator {
    fn reject(&mut self, path: &str, message: String) {
        let path = path.to_owned();
        self.violations.push(Violation { path, message });
    }

    fn value(&mut self, node: Schema, value: &Value, path: &str, is_resource: bool) {
        if value.is_null() && node.is_nullable() {
            return;
        }
        if !has_type(node, value) {
            return self.reject(path, format!("must be of type {}", node.type_in_words()));
        }
        if node
            .enum_values()
            .is_some_and(|all| !all.iter().any(|allowed| same(allowed, value)))
        {
            self.reject(path, format!("must be one of {}", node.get(Keyword::Enum)));
        }
        self.alternatives(node, value, path);
        match value {
            Value::Number(number) => self.number(node, number.as_f64().unwrap_or_default(), path),
            Value::String(string) => {
                self.size(
                    node,
                    [Keyword::MinLength, Keyword::MaxLength],
                    string.chars().count(),
                    "characters",
                    path,
                );
                // Go's and Rust's dialects differ in corners; a pattern in one is left to the server.
                if let Some(pattern) = node.pattern()
                    && regex::Regex::new(&with_ascii_classes(pattern))
                        .is_ok_and(|regex| !regex.is_match(string))
                {
                    self.reject(path, format!("must match {pattern}"));
                }
            }
            Value::Array(items) => self.array(node, items, path),
            Value::Object(_) => self.object(
                node,
                value,
                path,
                is_resource || node.is_embedded_resource(),
            ),
            _ => {}
        }
    }

    fn alternatives(&mut self, node: Schema, value: &Value, path: &str) {
        let fits = |option: &&Value| {
            let mut validator = Validator {
                violations: Vec::new(),
                knows_all_fields: false,
            };
            validator.value(Schema::new(option), value, "", false);
            validator.violations.is_empty()
        };
        let fitting = |keyword| list(node.get(keyword)).iter().filter(fits).count();
        let broken = [
            (Keyword::AnyOf, fitting(Keyword::AnyOf) == 0),
            (Keyword::OneOf, fitting(Keyword::OneOf) != 1),
            (
                Keyword::AllOf,
                fitting(Keyword::AllOf) < list(node.get(Keyword::AllOf)).len(),
            ),
            (
                Keyword::Not,
                node.get(Keyword::Not).is_object() && fits(&node.get(Keyword::Not)),
            ),
        ];
        for (keyword, _) in broken
            .into_iter()
            .filter(|(keyword, broken)| *broken && node.has(*keyword))
        {
            self.reject(
                path,
                format!("must satisfy {keyword}: {}", node.get(keyword)),
            );
        }
    }

    fn number(&mut self, node: Schema, number: f64, path: &str) {
        let bounds = [
            (
                Keyword::Minimum,
                Keyword::ExclusiveMinimum,
                -1.0,
                ["at least", "more than"],
            ),
            (
                Keyword::Maximum,
                Keyword::ExclusiveMaximum,
                1.0,
                ["at most", "less than"],
            ),
        ];
        for (keyword, exclusive, outwards, words) in bounds {
            let exclusive = node.get(exclusive) == true;
            let excess = node
                .get(keyword)
                .as_f64()
                .map(|bound| (number - bound) * outwards);
            if excess.is_some_and(|excess| excess > 0.0 || exclusive && excess == 0.0) {
                self.reject(
                    path,
                    format!(
                        "must be {} {}",
                        words[usize::from(exclusive)],
                        node.get(keyword)
                    ),
                );
            }
        }
        let times = node
            .get(Keyword::MultipleOf)
            .as_f64()
            .map(|step| number / step);
        if times.is_some_and(|times| (times - times.round()).abs() > 1e-9) {
            self.reject(
                path,
                format!("must be a multiple of {}", node.get(Keyword::MultipleOf)),
            );
        }
    }

    fn size(&mut self, node: Schema, bounds: [Keyword; 2], size: usize, unit: &str, path: &str) {
        let [least, most] = bounds.map(|bound| node.get(bound).as_f64());
        if let Some(least) = least.filter(|least| (size as f64) < *least) {
            self.reject(path, format!("must have at least {least} {unit}"));
        }
        if let Some(most) = most.filter(|most| (size as f64) > *most) {
            self.reject(path, format!("must have at most {most} {unit}"));
        }
    }

    fn array(&mut self, node: Schema, items: &[Value], path: &str) {
        self.size(
            node,
            [Keyword::MinItems, Keyword::MaxItems],
            items.len(),
            "items",
            path,
        );
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            let path = format!("{path}[{index}]");
            let identity = match node.list_type() {
                "set" => Some(item.clone()),
                "map" => Some(node.list_keys().map(|key| item[key].clone()).collect()),
                _ => None,
            };
            if identity.is_some_and(|identity| !seen.insert(identity.to_string())) {
                self.reject(&path, "repeats an earlier item".to_owned());
            }
            if node.items().exists() {
                self.value(node.items(), item, &path, false);
            }
        }
    }

    fn object(&mut self, node: Schema, object: &Value, path: &str, is_resource: bool) {
        let members = object.as_object().into_iter().flatten();
        self.size(
            node,
            [Keyword::MinProperties, Keyword::MaxProperties],
            members.clone().count(),
            "entries",
            path,
        );
        for name in node.required().filter(|name| object.get(name).is_none()) {
            self.reject(path, format!("lacks the required field `{name}`"));
        }
        let is_open = !self.knows_all_fields || node.allows_any_field();
        for (name, member) in members {
            let path = format!("{path}.{name}");
            match node.field(name) {
                _ if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {
                }
                Some(field) if field.exists() => self.value(field, member, &path, false),
                _ if is_open => {}
                _ => {
                    let nearest = most_like(name, node.properties().map(|(known, _)| known));
                    let hint =
                        nearest.map_or(String::new(), |known| format!("; did you mean `{known}`?"));
                    self.reject(&path, format!("is not a field, and would be dropped{hint}"));
                }
            }
        }
    }
}

/// In Go, `\w` and `\d` match only ASCII.
fn with_ascii_classes(pattern: &str) -> String {
    let parts = pattern.split(r"\\").map(|part| {
        let classes = [
            (r"\w", "[[:word:]]"),
            (r"\W", "[[:^word:]]"),
            (r"\d", "[0-9]"),
            (r"\D", "[^0-9]"),
        ];
        classes
            .iter()
            .fold(part.to_owned(), |part, (class, ascii)| {
                part.replace(class, ascii)
            })
    });
    Vec::from_iter(parts).join(r"\\")
}

fn has_type(node: Schema, value: &Value) -> bool {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    match node.type_() {
        _ if node.is_int_or_string() => is_whole || value.is_string(),
        "integer" => is_whole,
        "number" => value.is_number(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    fn found(schema: &str, value: &str, is_resource: bool) -> String {
        let found = violations(Schema::new(&flow(schema)), &flow(value), is_resource);
        let found = found
            .iter()
            .map(|violation| format!("{} {}", violation.path, violation.message));
        Vec::from_iter(found).join("; ").trim().to_owned()
    }

    #[test]
    fn each_keyword_accepts_one_value_and_refuses_another() {
        for (schema, valid, invalid, expected) in [
            ("{type: integer}", "1.0", "1.5", "must be of type integer"),
            (
                "{type: string, nullable: true}",
                "null",
                "1",
                "must be of type string",
            ),
            (
                "{type: boolean}",
                "false",
                "null",
                "must be of type boolean",
            ),
            (
                "{x-kubernetes-int-or-string: true}",
                "25%",
                "true",
                "must be of type integer or string",
            ),
            ("{enum: [1, 2]}", "2.0", "3", "must be one of [1,2]"),
            ("{minimum: 1}", "1", "0", "must be at least 1"),
            ("{maximum: 1}", "1", "2", "must be at most 1"),
            (
                "{minimum: 1, exclusiveMinimum: true}",
                "2",
                "1",
                "must be more than 1",
            ),
            (
                "{maximum: 1, exclusiveMaximum: true}",
                "0",
                "1",
                "must be less than 1",
            ),
            (
                "{multipleOf: 0.1}",
                "0.3",
                "0.35",
                "must be a multiple of 0.1",
            ),
            (
                "{minLength: 2}",
                "ab",
                "é",
                "must have at least 2 characters",
            ),
            (
                "{maxLength: 2}",
                "éé",
                "abc",
                "must have at most 2 characters",
            ),
            (r#"{pattern: '^\w+$'}"#, "a_1", "é", r#"must match ^\w+$"#),
            ("{minItems: 1}", "[1]", "[]", "must have at least 1 items"),
            (
                "{maxItems: 1}",
                "[1]",
                "[1, 2]",
                "must have at most 1 items",
            ),
            (
                "{items: {type: string}}",
                "[a]",
                "[a, 1]",
                "[1] must be of type string",
            ),
            (
                "{x-kubernetes-list-type: set}",
                "[1, 2]",
                "[1, 2, 1]",
                "[2] repeats an earlier item",
            ),
            (
                "{x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k]}",
                "[{k: 1, v: 1}, {k: 2, v: 1}]",
                "[{k: 1, v: 1}, {k: 1, v: 2}]",
                "[1] repeats an earlier item",
            ),
            (
                "{maxProperties: 1, additionalProperties: true}",
                "{a: 1}",
                "{a: 1, b: 1}",
                "must have at most 1 entries",
            ),
            (
                "{minProperties: 1, additionalProperties: true}",
                "{a: 1}",
                "{}",
                "must have at least 1 entries",
            ),
            (
                "{additionalProperties: {type: string}}",
                "{a: b}",
                "{a: 1}",
                ".a must be of type string",
            ),
            (
                "{required: [a], x-kubernetes-preserve-unknown-fields: true}",
                "{a: 1}",
                "{b: 1}",
                "lacks the required field `a`",
            ),
            (
                "{properties: {replicas: {}}}",
                "{replicas: 1}",
                "{replica: 1}",
                ".replica is not a field, and would be dropped; did you mean `replicas`?",
            ),
            (
                "{x-kubernetes-embedded-resource: true}",
                "{kind: A}",
                "{spec: 1}",
                ".spec is not a field, and would be dropped",
            ),
            (
                "{anyOf: [{minimum: 5}]}",
                "5",
                "4",
                r#"must satisfy anyOf: [{"minimum":5}]"#,
            ),
            (
                "{oneOf: [{minimum: 1}, {minimum: 2}]}",
                "1",
                "2",
                r#"must satisfy oneOf: [{"minimum":1},{"minimum":2}]"#,
            ),
            (
                "{allOf: [{minimum: 1}, {maximum: 2}]}",
                "2",
                "3",
                r#"must satisfy allOf: [{"minimum":1},{"maximum":2}]"#,
            ),
            (
                "{not: {required: [a]}, properties: {a: {}, b: {}}}",
                "{b: 1}",
                "{a: 1, b: 1}",
                r#"must satisfy not: {"required":["a"]}"#,
            ),
        ] {
            assert_eq!(found(schema, valid, false), "", "{valid} by {schema}");
            assert_eq!(
                found(schema, invalid, false),
                expected,
                "{invalid} by {schema}"
            );
        }
    }

    #[test]
    fn only_a_resource_has_metadata_that_its_schema_leaves_out() {
        let found = [true, false].map(|flag| found("{type: object}", "{metadata: {}}", flag));
        assert_eq!(
            found,
            ["", ".metadata is not a field, and would be dropped"]
        );
    }
}
