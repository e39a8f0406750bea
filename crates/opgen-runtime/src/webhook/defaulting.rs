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
