//! The chart's strict schema, derived from its default values so that the two cannot disagree.

use serde_json::{Map, Value, json};

use super::{
    files::NOTICE,
    flags::{self, ChartFlag},
};

pub fn of(defaults: &Value, flags: &[ChartFlag], extra: Map<String, Value>) -> Value {
    let mut schema = infer("", defaults);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    // Helm passes this to every subchart.
    schema["properties"]["global"] = json!({"type": "object"});
    // For the `condition` of a chart that has this one as a dependency.
    schema["properties"]["enabled"] = json!({"type": "boolean"});
    if !flags.is_empty() {
        schema["properties"]["flags"] = flags::schema(flags);
    }
    overlay(&mut schema, extra.into());
    schema["$comment"] = NOTICE.into();
    schema
}

fn infer(path: &str, default: &Value) -> Value {
    let name = path.rsplit('.').next().unwrap_or_default();
    let list_of = |item: Value| json!({"type": "array", "items": item});
    let dns_label = "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$";
    match (path, default) {
        (".watchNamespaces" | ".readNamespaces", _) => {
            list_of(json!({"type": "string", "pattern": dns_label}))
        }
        (".extraArgs", _) => list_of(json!({"type": "string"})),
        (".image.repository", _) => json!({"type": "string", "minLength": 1}),
        // `--set image.tag=7` makes a number.
        (".image.tag" | ".podDisruptionBudget.maxUnavailable", _) => {
            json!({"type": ["string", "integer"]})
        }
        (".image.digest", _) => json!({"type": "string", "pattern": "^([a-z0-9]+:[0-9a-f]+)?$"}),
        (".image.pullPolicy", _) => json!({"enum": ["Always", "IfNotPresent", "Never"]}),
        (".log.format", _) => json!({"enum": ["text", "json"]}),
        (".webhooks.certificates", _) => json!({"enum": ["operator", "certManager"]}),
        (".health.port" | ".metrics.port" | ".webhooks.port", _) => {
            json!({"type": "integer", "minimum": 1, "maximum": 65535})
        }
        (".resources" | ".securityContext" | ".podSecurityContext" | ".affinity", _) => {
            json!({"type": "object"})
        }
        (_, Value::Object(fields)) if fields.is_empty() || name == "labels" => {
            json!({"type": "object", "additionalProperties": {"type": "string"}})
        }
        (_, Value::Object(fields)) => {
            let infer = |(name, value): (&String, _)| {
                (name.clone(), infer(&format!("{path}.{name}"), value))
            };
            let properties: Map<String, Value> = fields.iter().map(infer).collect();
            json!({"type": "object", "additionalProperties": false, "properties": properties})
        }
        (_, Value::Array(_)) => list_of(json!({"type": "object"})),
        (_, Value::Bool(_)) => json!({"type": "boolean"}),
        (_, Value::Number(_)) => json!({"type": "integer", "minimum": 0}),
        (_, Value::String(_) | Value::Null) => json!({"type": "string"}),
    }
}

fn overlay(base: &mut Value, extra: Value) {
    match (base, extra) {
        (Value::Object(base), Value::Object(extra)) => {
            for (key, value) in extra {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, extra) => *base = extra,
    }
}
