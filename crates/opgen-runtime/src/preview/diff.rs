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
    let (both, known) = ([before, after], found.len());
    if both.iter().all(|it| it.is_object() || it.is_null()) {
        let names = both
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|it| it.keys());
        let mut names = Vec::from_iter(names);
        names.sort();
        names.dedup();
        for name in names {
            compare(with_field(&path, name), &before[name], &after[name], found);
        }
    } else if both.iter().all(|it| {
        it.is_null()
            || it
                .as_array()
                .is_some_and(|it| it.iter().all(Value::is_object))
    }) {
        for (label, before, after) in pairs(list(before), list(after)) {
            compare(format!("{path}[{label}]"), before, after, found);
        }
    }
    // Also for an empty map or list that comes or goes.
    if found.len() == known {
        let (before, after) = (before.clone(), after.clone());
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
    text.starts_with(|it: char| it.is_ascii_alphabetic())
        && text
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
}

/// By name if each item has one of its own and their order stays, and otherwise by position.
fn pairs<'a>(before: &'a [Value], after: &'a [Value]) -> Vec<(String, &'a Value, &'a Value)> {
    let name_of = |item: &'a Value| item["name"].as_str().filter(|it| is_word(it));
    let by_name = |all: &'a [Value]| {
        let named = BTreeMap::from_iter(all.iter().filter_map(|it| Some((name_of(it)?, it))));
        Some(named).filter(|it| it.len() == all.len())
    };
    if let Some((old, new)) = by_name(before).zip(by_name(after)) {
        let staying = |all: &'a [Value]| {
            all.iter()
                .filter_map(name_of)
                .filter(|it| old.contains_key(it) && new.contains_key(it))
        };
        if staying(before).eq(staying(after)) {
            let gone = before
                .iter()
                .filter_map(name_of)
                .filter(|it| !new.contains_key(it));
            let names = gone.chain(after.iter().filter_map(name_of));
            let pair = |name: &str| {
                let [old, new] =
                    [&old, &new].map(|it| it.get(name).copied().unwrap_or(&Value::Null));
                (name.to_owned(), old, new)
            };
            return names.map(pair).collect();
        }
    }
    let at = |all: &'a [Value], index: usize| all.get(index).unwrap_or(&Value::Null);
    let indices = 0..before.len().max(after.len());
    indices
        .map(|it| (it.to_string(), at(before, it), at(after, it)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_difference_is_named_by_its_path() {
        let (a, b) = (json!({"name": "a", "v": 1}), json!({"name": "b", "v": 1}));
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
            let found = found.map(|it| format!("{} {} {}", it.path, it.before, it.after));
            assert_eq!(Vec::from_iter(found).join("; "), expected);
        }
    }
}
