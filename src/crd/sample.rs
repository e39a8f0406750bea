//! A sample with just the fields that a schema requires.

use serde_json::{Value, json};

use super::{
    CrdView, VersionView,
    schema::{self, Keyword, Schema},
};
use crate::{diagnostic::Result, formats::yaml};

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

pub fn sample(crd: CrdView, version: VersionView, name: &str) -> Result<String> {
    let root = version.schema();
    let mut object = minimal_value(root);
    if !object.is_object() {
        object = json!({});
    }
    if root.property("spec").exists() {
        object["spec"] = minimal_value(root.property("spec"));
    }
    object["apiVersion"] = format!("{}/{}", crd.group(), version.name()).into();
    object["kind"] = crd.kind().into();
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

fn minimal_value(node: Schema) -> Value {
    if let Some(given) = node
        .entry(Keyword::Default)
        .or(node.enum_values().and_then(<[_]>::first))
    {
        return given.clone();
    }
    let fitting = |candidates: Vec<Value>| {
        let found = candidates
            .iter()
            .find(|candidate| schema::violations(node, candidate, false).is_empty());
        found.or(candidates.first()).cloned().unwrap_or_default()
    };
    match node.type_() {
        "boolean" => false.into(),
        "integer" | "number" => fitting(vec![
            1.into(),
            node.get(Keyword::Minimum).clone(),
            node.get(Keyword::Maximum).clone(),
        ]),
        "string" if node.format() == "date-time" => "2000-01-01T00:00:00Z".into(),
        "string" => fitting(WORDS.map(Value::from).into()),
        "array" if node.get(Keyword::MinItems).as_u64() > Some(0) => {
            json!([minimal_value(node.items())])
        }
        "array" => json!([]),
        _ if node.is_int_or_string() => "1".into(),
        _ => {
            let required = node.required();
            Value::Object(
                required
                    .map(|name| (name.to_owned(), minimal_value(node.property(name))))
                    .collect(),
            )
        }
    }
}
