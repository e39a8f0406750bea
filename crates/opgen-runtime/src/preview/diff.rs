//! The fields in which two objects differ.

use std::collections::BTreeMap;

use opgen_common::json::{list, same};
use serde::Serialize;
use serde_json::Value;

/// A value is null where the field is absent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Field {
    /// Such as `spec.containers[app].env[0]` or `data["nginx.conf"]`.
    pub path: String,
    pub before: Value,
    pub after: Value,
}

pub(super) fn fields(before: &Value, after: &Value) -> Vec<Field> {
    let mut found = Vec::new();
    compare(String::new(), before, after, &mut found);
    found
}

fn compare(path: String, before: &Value, after: &Value, found: &mut Vec<Field>) {
    if same(before, after) {
        return;
    }
    let both = [before, after];
    let known = found.len();
    if both
        .iter()
        .all(|value| value.is_object() || value.is_null())
    {
        let names = both
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|fields| fields.keys());
        let mut names = Vec::from_iter(names);
        names.sort();
        names.dedup();
        for name in names {
            compare(with_field(&path, name), &before[name], &after[name], found);
        }
    } else if both.iter().all(|value| {
        value.is_null()
            || value
                .as_array()
                .is_some_and(|items| items.iter().all(Value::is_object))
    }) {
        for (label, before, after) in pairs(list(before), list(after)) {
            compare(format!("{path}[{label}]"), before, after, found);
        }
    }
    // Also for an empty map or list that comes or goes.
    if found.len() == known {
        let before = before.clone();
        let after = after.clone();
        found.push(Field {
            path,
            before,
            after,
        });
    }
}

fn with_field(path: &str, name: &str) -> String {
    match (is_word(name), path) {
        (true, "") => name.to_owned(),
        (true, _) => format!("{path}.{name}"),
        (false, _) => format!("{path}[{}]", Value::from(name)),
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|character: char| character.is_ascii_alphabetic())
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
}

/// By name if each item has one of its own and their order stays, and otherwise by position.
fn pairs<'a>(before: &'a [Value], after: &'a [Value]) -> Vec<(String, &'a Value, &'a Value)> {
    let name_of = |item: &'a Value| item["name"].as_str().filter(|name| is_word(name));
    let by_name = |all: &'a [Value]| {
        let named = BTreeMap::from_iter(all.iter().filter_map(|item| Some((name_of(item)?, item))));
        Some(named).filter(|named| named.len() == all.len())
    };
    if let Some((old, new)) = by_name(before).zip(by_name(after)) {
        let staying = |all: &'a [Value]| {
            all.iter()
                .filter_map(name_of)
                .filter(|name| old.contains_key(name) && new.contains_key(name))
        };
        if staying(before).eq(staying(after)) {
            let gone = before
                .iter()
                .filter_map(name_of)
                .filter(|name| !new.contains_key(name));
            let names = gone.chain(after.iter().filter_map(name_of));
            let pair = |name: &str| {
                let [old, new] =
                    [&old, &new].map(|items| items.get(name).copied().unwrap_or(&Value::Null));
                (name.to_owned(), old, new)
            };
            return names.map(pair).collect();
        }
    }
    let at = |all: &'a [Value], index: usize| all.get(index).unwrap_or(&Value::Null);
    let indices = 0..before.len().max(after.len());
    indices
        .map(|index| (index.to_string(), at(before, index), at(after, index)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_difference_is_named_by_its_path() {
        let a = json!({"name": "a", "v": 1});
        let b = json!({"name": "b", "v": 1});
        for (before, after, expected) in [
            (json!({"x": 1.0}), json!({"x": 1}), ""),
            (
                json!({"x": {"a.b": 1}}),
                json!({"x": {"a.b": 2}}),
                r#"x["a.b"] 1 2"#,
            ),
            (json!({}), json!({"x": {"y": {}}}), "x.y null {}"),
            (
                json!({"x": ["a"]}),
                json!({"x": ["a", "b"]}),
                r#"x ["a"] ["a","b"]"#,
            ),
            (json!({"x": 1}), json!({"x": {"y": 1}}), r#"x 1 {"y":1}"#),
            (
                json!({"x": [b]}),
                json!({"x": [a, b]}),
                r#"x[a].name null "a"; x[a].v null 1"#,
            ),
            (
                json!({"x": [a, b]}),
                json!({"x": [b]}),
                r#"x[a].name "a" null; x[a].v 1 null"#,
            ),
            (
                json!({"x": [a, b]}),
                json!({"x": [b, a]}),
                r#"x[0].name "a" "b"; x[1].name "b" "a""#,
            ),
            (
                json!({"x": [a, a]}),
                json!({"x": [a]}),
                r#"x[1].name "a" null; x[1].v 1 null"#,
            ),
        ] {
            let found = fields(&before, &after).into_iter();
            let found =
                found.map(|field| format!("{} {} {}", field.path, field.before, field.after));
            assert_eq!(Vec::from_iter(found).join("; "), expected);
        }
    }
}
