use serde_json::Value;

use crate::{
    releases::{Facts, assert_kept},
    support::*,
};

#[test]
fn released_chart_values_keep_their_schema_and_defaults() {
    let project = Project::init("chart-values", "");
    let file = |name: &str| project.read(&format!("charts/chart-values/{name}"));
    let schema = file("values.schema.json").parse().unwrap();
    let defaults = yaml_documents(&file("values.yaml")).remove(0);
    assert_kept("chart-values", &facts(&schema, &defaults));
}

pub fn facts(schema: &Value, defaults: &Value) -> Facts {
    let mut facts = Facts::new();
    describe(".Values", schema, Some(defaults), &mut facts);
    facts
}

fn describe(path: &str, schema: &Value, default: Option<&Value>, facts: &mut Facts) {
    facts.insert(path.to_owned());
    if let Some(default) = default.filter(|_| schema["properties"].is_null()) {
        facts.insert(format!("{path} defaults to {default}"));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("$comment" | "$schema" | "title" | "description" | "examples", _) => {}
            ("properties", Value::Object(fields)) => {
                for (name, field) in fields {
                    let default = default.and_then(|it| it.get(name));
                    describe(&format!("{path}.{name}"), field, default, facts);
                }
            }
            ("items" | "additionalProperties", Value::Object(_)) => {
                facts.insert(format!("{path} requires a schema of its {keyword}"));
                describe(&format!("{path}[*]"), value, None, facts);
            }
            ("type" | "enum", _) => {
                facts.insert(format!("{path} requires a listed {keyword}"));
                let choices = value
                    .as_array()
                    .map_or(std::slice::from_ref(value), |it| it);
                let accepts = |it| format!("{path} accepts the {keyword} {it}");
                facts.extend(choices.iter().map(accepts));
            }
            _ => {
                facts.insert(format!("{path} requires {keyword} {value}"));
            }
        }
    }
}
