//! Reads the manifests that are to be sent to a cluster, or to the offline stand-in for one.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::PAD},
};
use serde_json::Value;

use crate::{json, yaml};

const AS_GO_DECODES: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);

/// The objects in `text`, each of which must have a kind and a name.
pub fn objects_in(text: &str) -> Result<Vec<Value>, String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut objects = yaml::objects(&text).map_err(|error| error.to_string())?;
    for (number, object) in (1..).zip(&mut objects) {
        for (field, value) in [
            ("apiVersion", &object["apiVersion"]),
            ("kind", &object["kind"]),
            ("metadata.name", &object["metadata"]["name"]),
        ] {
            if json::text(value).is_empty() {
                return Err(format!("its object number {number} has no {field}"));
            }
        }
        if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
            let name = object["metadata"]["name"].clone();
            check_secret(object).map_err(|why| format!("in the Secret {name}, {why}"))?;
        }
    }
    Ok(objects)
}

/// Refuses a malformed Secret here, because whatever refused it later would quote its value.
fn check_secret(secret: &mut Value) -> Result<(), String> {
    for field in ["data", "stringData"] {
        let entries = match secret.get_mut(field) {
            None | Some(Value::Null) => continue,
            Some(Value::Object(entries)) => entries,
            Some(_) => return Err(format!("{field} is not a map of keys and values")),
        };
        for (key, value) in entries.iter_mut().filter(|(_, value)| !value.is_null()) {
            let Value::String(value) = value else {
                return Err(format!("{field}.{key} is not a string, and needs quotes"));
            };
            if field == "data" {
                // The `base64` program wraps its lines, and the server accepts that.
                value.retain(|character| !matches!(character, '\r' | '\n'));
                let is_not_base64 =
                    |_| format!("data.{key} is not base64, and may belong in stringData");
                AS_GO_DECODES.decode(&*value).map_err(is_not_base64)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_secret_is_refused_without_its_values() {
        let read = |rest: &str| {
            objects_in(&format!(
                "{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, {rest}}}"
            ))
        };
        for (rest, cause) in [
            ("data: hunter2, stringData: {a: b}", "data is not a map"),
            ("stringData: [hunter2]", "stringData is not a map"),
            ("stringData: {pin: 2222}", "stringData.pin is not a string"),
            ("data: {pin: 2222}", "data.pin is not a string"),
            ("data: {word: hunter2}", "data.word is not base64"),
        ] {
            let message = read(rest).unwrap_err();
            assert!(
                message.contains(cause) && !message.contains("hunter") && !message.contains("22"),
                "{message}"
            );
        }
        let wrapped =
            read(r#"data: {a: "aHVu\ndGVy\n", b: null, c: aR==}, stringData: null"#).unwrap();
        assert_eq!(wrapped[0]["data"]["a"], "aHVudGVy");
    }
}
