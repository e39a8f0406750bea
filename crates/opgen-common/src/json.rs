//! JSON as the API server treats it.

use serde_json::Value;

/// Removes null fields at any depth. serde writes `None` as null, which the server reads as "remove" and never stores.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Equality as the server sees it: it writes `1.0` as `1`.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            let in_b = |(name, a): (&String, &Value)| b.get(name).is_some_and(|b| same(a, b));
            a.len() == b.len() && a.iter().all(in_b)
        }
        _ => a == b,
    }
}

/// The items of a list. Any other value has none.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string. Any other value has an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The API group in the `apiVersion` of `object`. That of the core kinds is empty.
pub fn group_of(object: &Value) -> &str {
    let api_version = text(&object["apiVersion"]);
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// `new`, with a null for each field that only `old` has: the merge patch of a `kubectl apply`.
pub fn with_removals(old: &Value, mut new: Value) -> Value {
    if let (Value::Object(old), Value::Object(fields)) = (old, &mut new) {
        for (name, old) in old {
            let field = fields.entry(name).or_insert(Value::Null);
            *field = with_removals(old, field.take());
        }
    }
    new
}

/// The message of `error` without its line and column, which are those of a copy that nobody else sees.
pub fn without_position(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().replace(&position, "")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn null_fields_go_at_any_depth_and_null_items_stay() {
        let mut value = json!({"a": null, "b": {"c": null}, "d": [{"e": null, "f": 0}, null]});
        drop_nulls(&mut value);
        assert_eq!(value, json!({"b": {}, "d": [{"f": 0}, null]}));
    }

    #[test]
    fn a_whole_float_is_its_integer() {
        for (a, b, expected) in [
            (json!(1.0), json!(1), true),
            (json!({"a": [2.0]}), json!({"a": [2]}), true),
            (json!(1.5), json!(1), false),
            (json!(u64::MAX), json!(u64::MAX - 1), false),
            (json!("1"), json!(1), false),
            (json!([1, 2]), json!([2, 1]), false),
            (json!([1]), json!([1, 1]), false),
            (json!({"a": 1}), json!({"a": 1, "b": 1}), false),
            (json!({"a": null}), json!({"b": null}), false),
        ] {
            assert_eq!(
                (same(&a, &b), same(&b, &a)),
                (expected, expected),
                "{a} {b}"
            );
        }
    }
}
