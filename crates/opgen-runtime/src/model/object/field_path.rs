//! Which field of an object a decoding error is about. serde_json tells only the place in the text.

use std::collections::BTreeMap;

use opgen_common::json::without_position;
use serde_json::value::RawValue;

/// The error's own words, after the path of its field, as in `spec.ports[1].protocol: unknown variant`.
pub(super) fn explain(text: &str, error: &serde_json::Error) -> String {
    let lines_before = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let end = lines_before.map(str::len).sum::<usize>() + error.column();
    match path_to(text, end).trim_start_matches('.') {
        "" => without_position(error),
        path => format!("{path}: {}", without_position(error)),
    }
}

/// The path of the innermost value of `text` that has its byte number `end`, counted from one.
fn path_to(text: &str, end: usize) -> String {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
    let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
    let fields = fields
        .into_iter()
        .map(|(name, value)| (format!(".{name}"), value));
    let items = items
        .into_iter()
        .enumerate()
        .map(|(index, value)| (format!("[{index}]"), value));
    let found = fields.chain(items).find_map(|(step, value)| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        // A collection of the wrong type is refused before its first byte is taken.
        let within = end
            .checked_sub(start)
            .filter(|within| *within <= value.get().len())?;
        Some(step + &path_to(value.get(), within))
    });
    found.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
    use serde::Deserialize;

    use super::*;

    fn path<T: for<'a> Deserialize<'a>>(text: &str) -> String {
        let error = serde_json::from_str::<T>(text).err().unwrap();
        explain(text, &error).split(':').next().unwrap().to_owned()
    }

    #[test]
    fn an_error_names_the_field_whatever_its_value() {
        for value in ["\"many\"", "1.5", "true", "[1]", "[]", "{}", "{\"a\":1}"] {
            let text = format!(r#"{{"spec":{{"paused":true,"replicas":{value}}}}}"#);
            assert_eq!(path::<Deployment>(&text), "spec.replicas", "{value}");
        }
    }

    #[test]
    fn an_item_is_named_by_its_index_on_any_line() {
        let text = "{\"spec\": {\"containers\": [{\"name\": \"a\"},\n {\"name\": 7}]}}";
        assert_eq!(path::<Pod>(text), "spec.containers[1].name");
    }

    #[test]
    fn a_missing_field_is_named_after_the_object_that_lacks_it() {
        #[derive(Deserialize)]
        struct Spec {
            _size: u8,
        }
        assert_eq!(
            path::<BTreeMap<String, Spec>>(r#"{"spec":{"other":1}}"#),
            "spec"
        );
    }
}
