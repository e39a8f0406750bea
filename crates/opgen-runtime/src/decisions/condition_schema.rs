//! Makes a condition fit what a kind's CRD demands of one.

use opgen_common::json::list;
use serde_json::{Map, Value};

/// The schema of the items of `status.conditions`.
pub(crate) struct ConditionSchema(Value);

impl ConditionSchema {
    /// `None` if it cannot hold a condition at all.
    pub(super) fn new(schema: &Value) -> Option<Self> {
        let has = |field| schema["properties"].get(field).is_some();
        (has("type") && has("status")).then(|| Self(schema.clone()))
    }

    pub(super) fn allows_type(&self, type_: &str) -> bool {
        is_among(&type_.into(), &self.0["properties"]["type"])
    }

    pub(super) fn requires(&self, field: &str) -> bool {
        list(&self.0["required"])
            .iter()
            .any(|required| required == field)
    }

    /// `wanted` as the server would store it, or `None` if it would refuse its type or status.
    /// `old` is the stored condition of that type.
    pub(super) fn fit(&self, wanted: &Map<String, Value>, old: Option<&Value>) -> Option<Value> {
        let mut condition = Map::new();
        for (name, schema) in self.0["properties"].as_object()? {
            let given = wanted.get(name).and_then(|value| fitted(value, schema));
            let value = match given.or_else(|| schema.get("default").cloned()) {
                Some(value) => value,
                None if name == "type" || name == "status" => return None,
                None if self.requires(name) => stand_in(name, schema, wanted, old),
                None => continue,
            };
            condition.insert(name.clone(), value);
        }
        Some(condition.into())
    }
}

fn is_among(value: &Value, schema: &Value) -> bool {
    schema
        .get("enum")
        .is_none_or(|all| list(all).contains(value))
}

/// `None` if no form of `value` fits.
fn fitted(value: &Value, schema: &Value) -> Option<Value> {
    let limit = |keyword: &str| {
        schema[keyword]
            .as_u64()
            .and_then(|limit| usize::try_from(limit).ok())
    };
    let value = match (value, schema["type"].as_str()) {
        (Value::Null, _) => return None,
        (Value::String(text), Some("boolean")) => text.to_lowercase().parse::<bool>().ok()?.into(),
        (Value::Number(number), Some("string")) => number.to_string().into(),
        (Value::String(_), Some("integer" | "number" | "object" | "array")) => return None,
        (Value::String(text), _) => {
            let shortest = limit("minLength").unwrap_or(schema.get("pattern").is_some().into());
            if text.chars().count() < shortest {
                return None;
            }
            cut(text, limit("maxLength")).into()
        }
        (other, _) => other.clone(),
    };
    is_among(&value, schema).then_some(value)
}

/// The server counts characters. A word, such as a reason, gets no dots, as a pattern may bar them.
fn cut(text: &str, longest: Option<usize>) -> String {
    match longest.filter(|limit| text.chars().count() > *limit) {
        None => text.to_owned(),
        Some(longest) if longest > 3 && text.contains(' ') => text
            .chars()
            .take(longest - 3)
            .chain("...".chars())
            .collect(),
        Some(longest) => text.chars().take(longest).collect(),
    }
}

/// For a required field that has no value. It stays the same while the condition does.
fn stand_in(name: &str, schema: &Value, wanted: &Map<String, Value>, old: Option<&Value>) -> Value {
    let text = |field| {
        wanted
            .get(field)
            .and_then(Value::as_str)
            .filter(|text| !text.is_empty())
    };
    if let Some(first) = schema["enum"].get(0) {
        return first.clone();
    }
    match schema["type"].as_str() {
        Some("integer" | "number") => schema["minimum"]
            .as_f64()
            .map_or(0, |minimum| minimum.ceil() as i64)
            .into(),
        Some("boolean") => false.into(),
        Some("array") => Value::Array(Vec::new()),
        Some("object") => Map::new().into(),
        _ if schema["format"] == "date-time" || name.ends_with("Time") => {
            let unchanged = old.filter(|old| old.get("status") == wanted.get("status"));
            let earlier = unchanged.and_then(|old| old[name].as_str());
            earlier.or(text("lastTransitionTime")).into()
        }
        _ => {
            let word = text("reason").or(text("type")).unwrap_or_default();
            let shortest = schema["minLength"]
                .as_u64()
                .map_or(0, |length| length.min(1024) as usize);
            let padded = format!("{word:.<shortest$}").into();
            fitted(&padded, schema).unwrap_or(padded)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The field `name` of a Ready condition, where the schema has that field as `schema`.
    fn field(name: &str, schema: Value, is_required: bool) -> Option<Value> {
        let mut whole = json!({"properties": {"type": {}, "status": {}}});
        whole["properties"][name] = schema;
        whole["required"] = json!(Vec::from_iter(is_required.then_some(name)));
        let ready = json!({
            "type": "Ready",
            "status": "True",
            "reason": "Reconciled",
            "message": "",
            "note": "é is one character",
            "observedGeneration": 2,
            "lastTransitionTime": "now",
        });
        let old = json!({"status": "True", "lastProbeTime": "then"});
        let fitted = ConditionSchema::new(&whole)?.fit(ready.as_object()?, Some(&old))?;
        Some(fitted[name].clone())
    }

    #[test]
    fn a_field_is_cut_left_out_or_filled_in_as_its_schema_demands() {
        for (name, schema, optional, required) in [
            ("message", json!({}), json!(""), json!("")),
            (
                "message",
                json!({"minLength": 1}),
                json!(null),
                json!("Reconciled"),
            ),
            (
                "message",
                json!({"minLength": 12}),
                json!(null),
                json!("Reconciled.."),
            ),
            (
                "message",
                json!({"pattern": ".+"}),
                json!(null),
                json!("Reconciled"),
            ),
            (
                "note",
                json!({"maxLength": 7}),
                json!("é is..."),
                json!("é is..."),
            ),
            (
                "reason",
                json!({"maxLength": 5}),
                json!("Recon"),
                json!("Recon"),
            ),
            (
                "reason",
                json!({"enum": ["Up", "Down"]}),
                json!(null),
                json!("Up"),
            ),
            (
                "status",
                json!({"type": "boolean"}),
                json!(true),
                json!(true),
            ),
            (
                "observedGeneration",
                json!({"type": "string"}),
                json!("2"),
                json!("2"),
            ),
            (
                "severity",
                json!({"default": "Info"}),
                json!("Info"),
                json!("Info"),
            ),
            (
                "count",
                json!({"type": "integer", "minimum": 1}),
                json!(null),
                json!(1),
            ),
            (
                "lastUpdateTime",
                json!({"format": "date-time"}),
                json!(null),
                json!("now"),
            ),
            (
                "lastProbeTime",
                json!({"type": "string"}),
                json!(null),
                json!("then"),
            ),
        ] {
            let found = [false, true].map(|flag| field(name, schema.clone(), flag).unwrap());
            assert_eq!(found, [optional, required], "{name} {schema}");
        }
    }

    #[test]
    fn a_type_that_the_kind_does_not_have_is_left_out() {
        assert_eq!(field("type", json!({"enum": ["Available"]}), true), None);
        assert_eq!(
            field("type", json!({"enum": ["Ready"]}), true),
            Some(json!("Ready"))
        );
    }
}
