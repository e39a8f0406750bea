//! Validates a value against a schema, as the API server would, formats and CEL aside.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, PRESERVE, fields, type_of};
use crate::{
    diagnostic::most_like,
    formats::json::{list, same, text},
};

pub struct Violation {
    pub path: String,
    pub message: String,
}

/// `is_resource` says that `value` is a whole object, whose metadata the schema does not describe.
pub fn violations(node: &Value, value: &Value, is_resource: bool) -> Vec<Violation> {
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

    fn value(&mut self, node: &Value, value: &Value, path: &str, is_resource: bool) {
        if value.is_null() && node["nullable"] == true {
            return;
        }
        if !has_type(node, value) {
            return self.reject(path, format!("must be of type {}", type_of(node)));
        }
        if node["enum"].is_array() && !list(&node["enum"]).iter().any(|it| same(it, value)) {
            self.reject(path, format!("must be one of {}", node["enum"]));
        }
        self.alternatives(node, value, path);
        match value {
            Value::Number(number) => self.number(node, number.as_f64().unwrap_or_default(), path),
            Value::String(string) => {
                self.size(node, "Length", string.chars().count(), "characters", path);
                // Go's and Rust's dialects differ in corners; a pattern in one is left to the server.
                if let Some(pattern) = node["pattern"].as_str()
                    && regex::Regex::new(&with_ascii_classes(pattern))
                        .is_ok_and(|it| !it.is_match(string))
                {
                    self.reject(path, format!("must match {pattern}"));
                }
            }
            Value::Array(items) => self.array(node, items, path),
            Value::Object(_) => {
                self.object(node, value, path, is_resource || node[EMBEDDED] == true)
            }
            _ => {}
        }
    }

    fn alternatives(&mut self, node: &Value, value: &Value, path: &str) {
        let fits = |option: &&Value| {
            let mut validator = Validator {
                violations: Vec::new(),
                knows_all_fields: false,
            };
            validator.value(option, value, "", false);
            validator.violations.is_empty()
        };
        let fitting = |keyword: &str| list(&node[keyword]).iter().filter(fits).count();
        let broken = [
            ("anyOf", fitting("anyOf") == 0),
            ("oneOf", fitting("oneOf") != 1),
            ("allOf", fitting("allOf") < list(&node["allOf"]).len()),
            ("not", node["not"].is_object() && fits(&&node["not"])),
        ];
        for (keyword, _) in broken
            .iter()
            .filter(|(keyword, broken)| *broken && !node[keyword].is_null())
        {
            self.reject(path, format!("must satisfy {keyword}: {}", node[keyword]));
        }
    }

    fn number(&mut self, node: &Value, number: f64, path: &str) {
        let bounds = [
            (
                "minimum",
                "exclusiveMinimum",
                -1.0,
                ["at least", "more than"],
            ),
            ("maximum", "exclusiveMaximum", 1.0, ["at most", "less than"]),
        ];
        for (keyword, exclusive, outwards, words) in bounds {
            let exclusive = node[exclusive] == true;
            let excess = node[keyword]
                .as_f64()
                .map(|bound| (number - bound) * outwards);
            if excess.is_some_and(|it| it > 0.0 || exclusive && it == 0.0) {
                self.reject(
                    path,
                    format!(
                        "must be {} {}",
                        words[usize::from(exclusive)],
                        node[keyword]
                    ),
                );
            }
        }
        let times = node["multipleOf"].as_f64().map(|step| number / step);
        if times.is_some_and(|it| (it - it.round()).abs() > 1e-9) {
            self.reject(
                path,
                format!("must be a multiple of {}", node["multipleOf"]),
            );
        }
    }

    fn size(&mut self, node: &Value, measure: &str, size: usize, unit: &str, path: &str) {
        let bound = |end: &str| node[format!("{end}{measure}")].as_f64();
        if let Some(least) = bound("min").filter(|it| (size as f64) < *it) {
            self.reject(path, format!("must have at least {least} {unit}"));
        }
        if let Some(most) = bound("max").filter(|it| (size as f64) > *it) {
            self.reject(path, format!("must have at most {most} {unit}"));
        }
    }

    fn array(&mut self, node: &Value, items: &[Value], path: &str) {
        self.size(node, "Items", items.len(), "items", path);
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            let path = format!("{path}[{index}]");
            let identity = match text(&node[LIST_TYPE]) {
                "set" => Some(item.clone()),
                "map" => Some(
                    list(&node[LIST_KEYS])
                        .iter()
                        .map(|key| item[text(key)].clone())
                        .collect(),
                ),
                _ => None,
            };
            if identity.is_some_and(|it| !seen.insert(it.to_string())) {
                self.reject(&path, "repeats an earlier item".to_owned());
            }
            if node["items"].is_object() {
                self.value(&node["items"], item, &path, false);
            }
        }
    }

    fn object(&mut self, node: &Value, object: &Value, path: &str, is_resource: bool) {
        let members = object.as_object().into_iter().flatten();
        self.size(node, "Properties", members.clone().count(), "entries", path);
        for name in list(&node["required"])
            .iter()
            .map(text)
            .filter(|it| object.get(it).is_none())
        {
            self.reject(path, format!("lacks the required field `{name}`"));
        }
        let is_open = !self.knows_all_fields
            || node[PRESERVE] == true
            || node["additionalProperties"] == true;
        for (name, member) in members {
            let path = format!("{path}.{name}");
            match node["properties"]
                .get(name)
                .unwrap_or(&node["additionalProperties"])
            {
                _ if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {
                }
                field @ Value::Object(_) => self.value(field, member, &path, false),
                _ if is_open => {}
                _ => {
                    let nearest = most_like(name, fields(node).map(|(it, _)| it.as_str()));
                    let hint =
                        nearest.map_or(String::new(), |it| format!("; did you mean `{it}`?"));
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

fn has_type(node: &Value, value: &Value) -> bool {
    let is_whole = value.as_f64().is_some_and(|it| it.fract() == 0.0);
    match text(&node["type"]) {
        _ if node[INT_OR_STRING] == true => is_whole || value.is_string(),
        "integer" => is_whole,
        "number" => value.is_number(),
        "string" => value.is_string(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}
