//! Carries a defaulter's changes over to the object as it was sent.
//!
//! The Rust type may drop fields that it does not know, and add some that it defaults. Neither is a
//! change, so only the difference between its own before and after is applied.

use serde_json::Value;

use crate::json::drop_nulls;

pub(super) fn rebase(sent: &Value, before: &Value, after: &Value) -> Value {
    match (sent, before, after) {
        _ if before == after => sent.clone(),
        (Value::Object(sent), Value::Object(before), Value::Object(after)) => {
            let mut merged = sent.clone();
            for name in before.keys().chain(after.keys()) {
                let [sent, before, after] =
                    [sent, before, after].map(|it| it.get(name).unwrap_or(&Value::Null));
                match after {
                    _ if before == after => None,
                    Value::Null => merged.remove(name),
                    _ => merged.insert(name.clone(), rebase(sent, before, after)),
                };
            }
            merged.into()
        }
        (Value::Array(sent), Value::Array(before), Value::Array(after))
            if sent.len() == before.len() =>
        {
            let items = after.iter().zip(origins(before, after));
            let rebased = items.map(|(item, origin)| match origin {
                Some(index) => rebase(&sent[index], &before[index], item),
                None => without_nulls(item),
            });
            rebased.collect()
        }
        _ => without_nulls(after),
    }
}

/// For each item of `after`, the item of `before` that it came from: an equal one, else one of the
/// same name, else the nameless one in its place. Places alone would mislead after an insertion.
fn origins(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let mut origins = vec![None; after.len()];
    let mut taken = vec![false; before.len()];
    let tests: [fn(&Value, &Value) -> bool; 3] = [
        |old, new| old == new,
        |old, new| old["name"].is_string() && old["name"] == new["name"],
        |old, new| old["name"].is_null() && new["name"].is_null(),
    ];
    for is_origin in tests {
        for (place, item) in after.iter().enumerate() {
            // From its own place onwards first, where it nearly always is.
            let mut candidates = (place..before.len()).chain(0..place.min(before.len()));
            if origins[place].is_none()
                && let Some(index) =
                    candidates.find(|it| !taken[*it] && is_origin(&before[*it], item))
            {
                (origins[place], taken[index]) = (Some(index), true);
            }
        }
    }
    origins
}

fn without_nulls(value: &Value) -> Value {
    let mut value = value.clone();
    drop_nulls(&mut value);
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_defaulter_changed_reaches_the_object() {
        // As it was sent, as the type reads it, as the defaulter leaves it, and the result.
        for row in [
            json!([{"new": 1}, {"a": 0}, {"a": 0}, {"new": 1}]),
            json!([{"new": 1}, {"a": 0, "b": null}, {"a": 0, "b": 2}, {"new": 1, "b": 2}]),
            json!([{"a": 1, "new": 1}, {"a": 1}, {"a": null}, {"new": 1}]),
            json!([{"a": 1}, {"a": 1}, {}, {}]),
            json!([{"a": {"new": 1}}, {"a": {}}, {"a": {"b": 2}}, {"a": {"new": 1, "b": 2}}]),
            json!([{}, {"a": null}, {"a": {"b": 2, "c": null}}, {"a": {"b": 2}}]),
            json!([{"a": null}, {"a": null}, {"a": null, "b": 2}, {"a": null, "b": 2}]),
        ] {
            assert_eq!(rebase(&row[0], &row[1], &row[2]), row[3], "{row}");
        }
    }

    #[test]
    fn unknown_fields_follow_their_list_item() {
        let sent = json!([{"name": "a", "new": 1}, {"name": "b", "new": 2}]);
        let before = json!([{"name": "a"}, {"name": "b"}]);
        for (after, expected) in [
            (json!([{"name": "b"}]), json!([sent[1]])),
            (
                json!([{"name": "b"}, {"name": "a"}]),
                json!([sent[1], sent[0]]),
            ),
            (
                json!([{"name": "c", "x": null}, {"name": "a", "x": 3}, {"name": "b"}]),
                json!([{"name": "c"}, {"name": "a", "new": 1, "x": 3}, sent[1]]),
            ),
        ] {
            assert_eq!(rebase(&sent, &before, &after), expected, "{after}");
        }

        let (sent, before) = (
            json!([{"n": 1, "new": 1}, {"n": 2, "new": 2}]),
            json!([{"n": 1}, {"n": 2}]),
        );
        let rebased = rebase(&sent, &before, &json!([{"n": 2}, {"n": 5}]));
        assert_eq!(rebased, json!([{"n": 2, "new": 2}, {"n": 5, "new": 1}]));
    }
}
