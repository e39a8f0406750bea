//! The first part of `docs/api.md`: the kinds, for their users.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{files::NOTICE, markdown::escaped, refine::refined};
use crate::{
    crd::{
        VersionView,
        schema::{Keyword, Schema, Shape},
    },
    formats::json::text,
    model::{
        config::Config,
        description::{Crd, Description},
    },
};

const KUBERNETES_API: &str = "https://kubernetes.io/docs/reference/generated/kubernetes-api/v1.33/";

const LIMITS: [Keyword; 13] = [
    Keyword::Enum,
    Keyword::Minimum,
    Keyword::ExclusiveMinimum,
    Keyword::Maximum,
    Keyword::ExclusiveMaximum,
    Keyword::MultipleOf,
    Keyword::MinLength,
    Keyword::MaxLength,
    Keyword::Pattern,
    Keyword::MinItems,
    Keyword::MaxItems,
    Keyword::MinProperties,
    Keyword::MaxProperties,
];

pub fn of(config: &Config, description: &Description) -> String {
    // Size is no concern here.
    let config = Config {
        max_description_length: None,
        ..config.clone()
    };
    let mut page = format!("<!-- {NOTICE} -->\n\n# API reference\n");
    for crd in &description.crds {
        page += &section(crd, VersionView::new(&refined(&config, crd)));
    }
    page
}

fn section(crd: &Crd, version: VersionView) -> String {
    let root = version.schema();
    let notes = [
        (true, format!("Scope: {}.", text(crd.view().scope()))),
        (version.is_deprecated(), "Deprecated.".to_owned()),
        (version.json()["served"] == false, "Not served.".to_owned()),
    ];
    let notes: Vec<String> = notes
        .into_iter()
        .filter_map(|(holds, note)| holds.then_some(note))
        .collect();
    let title = escaped(&format!(
        "{} ({}/{})",
        crd.kind(),
        crd.group(),
        crd.version()
    ));
    let about = escaped(root.description());
    let mut section = format!("\n## {title}\n\n{} {about}\n\n", notes.join(" "));
    section += "| Field | Type | Default | Constraints | Description |\n|---|---|---|---|---|\n";

    let mut required = BTreeSet::new();
    root.walk(|path, node| {
        let defaultless = node
            .properties()
            .filter(|(name, property)| node.requires(name) && property.default().is_none());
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
                .entry(Keyword::Default)
                .map(Value::to_string)
                .unwrap_or_default();
            let [field, default, limits, about] =
                [&path[1..], &default, &limits.join("; "), node.description()].map(escaped);
            let type_ = type_name(crd, path, node);
            section += &format!("| {field} | {type_} | {default} | {limits} | {about} |\n");
        }
        !is_built_in
    });
    section
}

fn type_name(crd: &Crd, path: &str, node: Schema) -> String {
    let element = |step: &str, node| type_name(crd, &format!("{path}{step}"), node);
    match crd.shapes.get(path) {
        Some(Shape::BuiltIn(name)) => link(name),
        _ if node.items().exists() => format!("list of {}", element("[*]", node.items())),
        _ if node.map_values().exists() => {
            format!("map of {}", element(".*", node.map_values()))
        }
        _ => escaped(node.type_in_words()),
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

fn constraints(node: Schema) -> Vec<String> {
    let plain = LIMITS
        .into_iter()
        .filter_map(|keyword| match node.entry(keyword)? {
            // Only the width of the Rust type.
            bound if bound == i32::MIN || bound == i32::MAX => None,
            Value::String(pattern) => Some(format!("{keyword} {pattern}")),
            value => Some(format!("{keyword} {value}")),
        });
    let uniqueness = match node.list_type() {
        "set" => Some("unique".to_owned()),
        "map" => Some(format!("unique by {}", node.get(Keyword::ListMapKeys))),
        _ => None,
    };
    let rules = node
        .rules()
        .map(|rule| format!("rule {}", rule.rule.unwrap_or_default()));
    plain.chain(uniqueness).chain(rules).collect()
}
