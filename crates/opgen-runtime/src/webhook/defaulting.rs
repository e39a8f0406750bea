//! Carries a defaulter's changes over to the object as it was sent.
//!
//! The Rust type may drop fields that it does not know, and add some that it defaults. Neither is a
//! change, so only the difference between its own before and after is applied.

use std::collections::BTreeMap;

use json_patch::Patch;
use opgen_common::json::drop_nulls;
use serde_json::{Value, value::RawValue};

use super::budget::{DecodedSize, LARGEST, refusal};
use crate::model::error::{Error, Result};

/// Beside the three versions there are the result and the patch.
const COPIES: usize = 2;

/// From the text of the object as it was sent, and as its type has it before and after defaulting.
pub(super) fn patch(versions: [&str; 3]) -> Result<Patch> {
    let [sent, before, after] = changed_parts(versions, &mut 0)?;
    Ok(json_patch::diff(&sent, &rebase(&sent, &before, &after)))
}

/// Decodes only the fields that the defaulter changed, as a large object has many others. `size` adds up
/// what that takes.
fn changed_parts(versions: [&str; 3], size: &mut usize) -> Result<[Value; 3]> {
    if versions[1] == versions[2] {
        return Ok(Default::default());
    }
    let is_object = |text: &&str| text.starts_with('{');
    if !versions.iter().all(is_object) {
        *size += COPIES
            * versions
                .iter()
                .map(|version| DecodedSize::of(version.as_bytes()).as_value)
                .sum::<usize>();
        if let Some(why) = refusal(*size, LARGEST) {
            return Err(Error::terminal(why));
        }
        let [sent, before, after] = versions.map(serde_json::from_str);
        return Ok([sent?, before?, after?]);
    }
    let mut parts = [(); 3].map(|()| Value::Object(Default::default()));
    for (name, fields) in changed_fields(versions)? {
        let changed = changed_parts(fields.map(|field| field.unwrap_or("null")), size)?;
        for ((part, value), field) in parts.iter_mut().zip(changed).zip(fields) {
            if field.is_some() {
                part[&name] = value;
            }
        }
    }
    Ok(parts)
}

type Fields<'a> = BTreeMap<String, [Option<&'a str>; 3]>;

fn changed_fields(versions: [&str; 3]) -> Result<Fields<'_>> {
    let (mut changed, parse) = (
        Fields::new(),
        serde_json::from_str::<BTreeMap<String, &RawValue>>,
    );
    let mut before = parse(versions[1])?;
    for (name, after) in parse(versions[2])? {
        let before = before.remove(&name).map(RawValue::get);
        if before != Some(after.get()) {
            changed.insert(name, [None, before, Some(after.get())]);
        }
    }
    changed.extend(
        before
            .into_iter()
            .map(|(name, field)| (name, [None, Some(field.get()), None])),
    );
    for (name, sent) in parse(versions[0])? {
        changed
            .entry(name)
            .and_modify(|versions| versions[0] = Some(sent.get()));
    }
    Ok(changed)
}

fn rebase(sent: &Value, before: &Value, after: &Value) -> Value {
    match (sent, before, after) {
        _ if before == after => sent.clone(),
        (Value::Object(sent), Value::Object(before), Value::Object(after)) => {
            let mut merged = sent.clone();
            for name in before.keys().chain(after.keys()) {
                let [sent, before, after] =
                    [sent, before, after].map(|version| version.get(name).unwrap_or(&Value::Null));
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
                    candidates.find(|index| !taken[*index] && is_origin(&before[*index], item))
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

    fn patched(sent: &Value, before: &Value, after: &Value) -> Value {
        let texts = [sent, before, after].map(Value::to_string);
        let mut object = sent.clone();
        let patch = patch(texts.each_ref().map(String::as_str)).unwrap();
        json_patch::patch(&mut object, &patch).unwrap();
        object
    }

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
            assert_eq!(patched(&row[0], &row[1], &row[2]), row[3], "{row}");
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
            assert_eq!(patched(&sent, &before, &after), expected, "{after}");
        }

        let sent = json!([{"n": 1, "new": 1}, {"n": 2, "new": 2}]);
        let before = json!([{"n": 1}, {"n": 2}]);
        let rebased = patched(&sent, &before, &json!([{"n": 2}, {"n": 5}]));
        assert_eq!(rebased, json!([{"n": 2, "new": 2}, {"n": 5, "new": 1}]));
    }
}
