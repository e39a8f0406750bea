//! `docs/api.md`: the kinds for their users, and the permissions for whoever installs the operator.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{files::NOTICE, refine::refined};
use crate::{
    crd::schema::{self, LIST_KEYS, LIST_TYPE, RULES, Shape, fields},
    formats::json::{list, text},
    model::{
        config::Config,
        description::{Crd, Description, Rule},
    },
};

const KUBERNETES_API: &str = "https://kubernetes.io/docs/reference/generated/kubernetes-api/v1.33/";

pub fn of(config: &Config, description: &Description) -> String {
    // Size is no concern here.
    let config = Config {
        max_description_length: None,
        ..config.clone()
    };
    let mut page = format!("<!-- {NOTICE} -->\n\n# API reference\n");
    for crd in &description.crds {
        page += &section(crd, &refined(&config, crd));
    }
    page += "\n## Permissions\n\n| Controller | Resource | Verbs | Where |\n|---|---|---|---|\n";
    for controller in &description.controllers {
        page += &permissions(
            &qualified(&controller.kind, &controller.group),
            &controller.rules,
        );
    }
    page + &permissions("leader tasks", &description.rules)
}

fn section(crd: &Crd, version: &Value) -> String {
    let root = schema::root(version);
    let notes = [
        (
            true,
            format!("Scope: {}.", text(&crd.definition["spec"]["scope"])),
        ),
        (version["deprecated"] == true, "Deprecated.".to_owned()),
        (version["served"] == false, "Not served.".to_owned()),
    ];
    let notes: Vec<String> = notes
        .into_iter()
        .filter_map(|(holds, it)| holds.then_some(it))
        .collect();
    let title = escaped(&format!(
        "{} ({}/{})",
        crd.kind(),
        crd.group(),
        crd.version()
    ));
    let about = escaped(text(&root["description"]));
    let mut section = format!("\n## {title}\n\n{} {about}\n\n", notes.join(" "));
    section += "| Field | Type | Default | Constraints | Description |\n|---|---|---|---|---|\n";

    let mut required = BTreeSet::new();
    schema::walk(root, "", &mut |path, node| {
        let defaultless = fields(node)
            .filter(|(name, it)| schema::requires(node, name) && it["default"].is_null());
        required.extend(defaultless.map(|(name, _)| format!("{path}.{name}")));
        let is_built_in = matches!(crd.shapes.get(path), Some(Shape::BuiltIn(_)));
        let mut limits = if is_built_in {
            Vec::new()
        } else {
            constraints(node)
        };
        limits.splice(..0, required.contains(path).then(|| "required".to_owned()));
        let is_element = path.ends_with("[*]") || path.ends_with(".*");
        if !path.is_empty() && (!is_element || !limits.is_empty()) {
            let default = node
                .get("default")
                .map(Value::to_string)
                .unwrap_or_default();
            let [field, default, limits, about] = [
                &path[1..],
                &default,
                &limits.join("; "),
                text(&node["description"]),
            ]
            .map(escaped);
            let type_ = type_name(crd, path, node);
            section += &format!("| {field} | {type_} | {default} | {limits} | {about} |\n");
        }
        !is_built_in
    });
    section
}

fn type_name(crd: &Crd, path: &str, node: &Value) -> String {
    let element =
        |step: &str, keyword: &str| type_name(crd, &format!("{path}{step}"), &node[keyword]);
    match crd.shapes.get(path) {
        Some(Shape::BuiltIn(name)) => link(name),
        _ if node["items"].is_object() => format!("list of {}", element("[*]", "items")),
        _ if node["additionalProperties"].is_object() => {
            format!("map of {}", element(".*", "additionalProperties"))
        }
        _ => escaped(schema::type_of(node)),
    }
}

/// From an OpenAPI name such as `io.k8s.api.core.v1.PodSpec`.
fn link(name: &str) -> String {
    let mut parts = name.rsplit('.');
    let [kind, version, group] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let group = if ["api", "pkg", "util"].contains(&group) {
        "core"
    } else {
        group
    };
    format!(
        "[{kind}]({KUBERNETES_API}#{}-{version}-{group})",
        kind.to_lowercase()
    )
}

fn constraints(node: &Value) -> Vec<String> {
    let keywords = "enum minimum exclusiveMinimum maximum exclusiveMaximum multipleOf minLength \
                    maxLength pattern minItems maxItems minProperties maxProperties";
    let plain = keywords
        .split(' ')
        .filter_map(|keyword| match node.get(keyword)? {
            // Only the width of the Rust type.
            bound if bound == i32::MIN || bound == i32::MAX => None,
            Value::String(pattern) => Some(format!("{keyword} {pattern}")),
            value => Some(format!("{keyword} {value}")),
        });
    let uniqueness = match text(&node[LIST_TYPE]) {
        "set" => Some("unique".to_owned()),
        "map" => Some(format!("unique by {}", node[LIST_KEYS])),
        _ => None,
    };
    let rules = list(&node[RULES])
        .iter()
        .map(|it| format!("rule {}", text(&it["rule"])));
    plain.chain(uniqueness).chain(rules).collect()
}

fn permissions(who: &str, rules: &[Rule]) -> String {
    let rows = rules.iter().map(|rule| {
        let verbs = Vec::from_iter(rule.verbs.iter().cloned()).join(", ");
        let [who, resource, verbs] =
            [who, &qualified(&rule.resource, &rule.group), &verbs].map(escaped);
        let scope = if rule.cluster_wide {
            "cluster"
        } else {
            "watched namespaces"
        };
        format!("| {who} | {resource} | {verbs} | {scope} |\n")
    });
    rows.collect()
}

fn qualified(name: &str, group: &str) -> String {
    match group {
        "" => name.to_owned(),
        group => format!("{name} ({group})"),
    }
}

/// Plain text on one line of a Markdown table.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
    {
        if r"\`*_[]<>|#&~${}".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
