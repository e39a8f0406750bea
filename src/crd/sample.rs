//! A sample with just the fields that a schema requires.

use serde_json::{Value, json};

use super::schema::{self, INT_OR_STRING};
use crate::{
    diagnostic::Result,
    formats::{
        json::{list, text},
        yaml,
    },
};

/// One of these fits most patterns.
const WORDS: [&str; 8] = [
    "example",
    "example.com",
    "Example",
    "1",
    "1s",
    "/",
    "https://example.com",
    "a",
];

pub fn sample(crd: &Value, version: &Value, name: &str) -> Result<String> {
    let root = schema::root(version);
    let mut object = minimal_value(root);
    if !object.is_object() {
        object = json!({});
    }
    if root["properties"]["spec"].is_object() {
        object["spec"] = minimal_value(&root["properties"]["spec"]);
    }
    object["apiVersion"] =
        format!("{}/{}", text(&crd["spec"]["group"]), text(&version["name"])).into();
    object["kind"] = crd["spec"]["names"]["kind"].clone();
    object["metadata"] = json!({"name": name});
    let text = yaml::documents(std::slice::from_ref(&object))?;
    let Some(violation) = schema::object_violations(root, &object).into_iter().next() else {
        return Ok(text);
    };
    let why = format!(
        "Complete and uncomment this. As it is, {} {}",
        violation.path, violation.message
    );
    Ok(why
        .lines()
        .chain(text.lines())
        .map(|line| format!("# {line}\n"))
        .collect())
}

fn minimal_value(node: &Value) -> Value {
    if let Some(given) = node.get("default").or(node["enum"].get(0)) {
        return given.clone();
    }
    let fitting = |candidates: Vec<Value>| {
        let found = candidates
            .iter()
            .find(|it| schema::violations(node, it, false).is_empty());
        found.or(candidates.first()).cloned().unwrap_or_default()
    };
    match text(&node["type"]) {
        "boolean" => false.into(),
        "integer" | "number" => fitting(vec![
            1.into(),
            node["minimum"].clone(),
            node["maximum"].clone(),
        ]),
        "string" if node["format"] == "date-time" => "2000-01-01T00:00:00Z".into(),
        "string" => fitting(WORDS.map(Value::from).into()),
        "array" if node["minItems"].as_u64() > Some(0) => json!([minimal_value(&node["items"])]),
        "array" => json!([]),
        _ if node[INT_OR_STRING] == true => "1".into(),
        _ => {
            let required = list(&node["required"]).iter().map(text);
            Value::Object(
                required
                    .map(|it| (it.to_owned(), minimal_value(&node["properties"][it])))
                    .collect(),
            )
        }
    }
}
