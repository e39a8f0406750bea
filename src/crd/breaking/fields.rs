//! Compares two schemas of one version, field by field.

use serde_json::{Value, json};

use super::report::Findings;
use crate::{
    crd::schema::{self, EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE, RULES},
    formats::json::{list, missing, same, text},
};

const IMPLIED: [&str; 3] = [".apiVersion", ".kind", ".metadata"];
const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];

pub(super) fn compare(findings: &mut Findings, path: &str, old: &Value, new: &Value) {
    let (old_type, new_type) = (schema::type_of(old), schema::type_of(new));
    if old_type != new_type {
        return findings.add(
            path,
            "type-changed",
            format!("its type was {old_type}, and is {new_type}"),
        );
    }
    let mut add = |change, message: String| findings.add(path, change, message);
    values(&mut add, old, new);
    bounds(&mut add, old, new);
    merging(&mut add, old, new);

    for name in missing(&new["required"], &old["required"]) {
        findings.add(
            &format!("{path}.{}", text(name)),
            "newly-required",
            "it is now required",
        );
    }
    let new_children: std::collections::BTreeMap<_, _> = schema::children(new).collect();
    for (step, old_child) in schema::children(old) {
        let path = format!("{path}{step}");
        match new_children.get(&step) {
            // `gen` gives a spec this default once it requires nothing.
            Some(new_child)
                if schema::requires(old, &step[1..])
                    && old_child["default"].is_null()
                    && new_child["default"] == json!({}) =>
            {
                let mut old_child = old_child.clone();
                old_child["default"] = json!({});
                compare(findings, &path, &old_child, new_child);
            }
            Some(new_child) => compare(findings, &path, old_child, new_child),
            None if IMPLIED.contains(&&*path) => {}
            None => findings.add(&path, "field-removed", "it is gone"),
        }
    }
    // Where anything could be stored, a new schema is a new limit on it.
    let was_open = old[PRESERVE] == true;
    for step in new_children.keys().filter(|_| was_open) {
        if !schema::children(old).any(|(it, _)| it == *step)
            && new_children[step]["type"].is_string()
            && !IMPLIED.contains(&&*format!("{path}{step}"))
        {
            findings.add(
                &format!("{path}{step}"),
                "type-changed",
                "it could hold anything, and now has a type",
            );
        }
    }
}

/// Every object has a name, whether or not its schema mentions one.
pub(super) fn compare_names(findings: &mut Findings, old: &Value, new: &Value) {
    for (name, node) in schema::fields(&new["properties"]["metadata"]) {
        if old["properties"]["metadata"]["properties"][name].is_null() {
            compare(
                findings,
                &format!(".metadata.{name}"),
                &json!({"type": node["type"]}),
                node,
            );
        }
    }
}

/// `value` without the fields that `node` does not know. A struct's default gains each new field.
fn known_part(node: &Value, value: &Value) -> Value {
    let Some(members) = value
        .as_object()
        .filter(|_| node["properties"].is_object() && node[PRESERVE] != true)
    else {
        return value.clone();
    };
    let known = members.iter().filter_map(|(name, it)| {
        Some((name.clone(), known_part(node["properties"].get(name)?, it)))
    });
    known.collect()
}

fn transition(keyword: &str, old: &Value, new: &Value) -> String {
    let [old, new] =
        [old, new].map(|it| it.get(keyword).map_or("none".to_owned(), Value::to_string));
    format!("its {keyword} was {old}, and is {new}")
}

fn values(add: &mut impl FnMut(&'static str, String), old: &Value, new: &Value) {
    let changed = |keyword: &str| !same(&old[keyword], &new[keyword]);
    let is_set_anew = |keyword: &str| !new[keyword].is_null() && changed(keyword);
    if changed("default") && !same(&old["default"], &known_part(old, &new["default"])) {
        add("default-changed", transition("default", old, new));
    }
    if new["enum"].is_array() && old["enum"].is_null() {
        add(
            "enum-added",
            format!("it is now limited to {}", new["enum"]),
        );
    }
    for gone in
        missing(&old["enum"], &new["enum"]).filter(|it| new["enum"].is_array() && !it.is_null())
    {
        add("enum-value-removed", format!("{gone} is no longer allowed"));
    }
    // Whether one pattern or rule allows all that another does cannot be told in general.
    for (keyword, change) in [
        ("pattern", "pattern-changed"),
        ("multipleOf", "bound-tightened"),
    ] {
        if is_set_anew(keyword) {
            add(change, transition(keyword, old, new));
        }
    }
    let formats = (text(&old["format"]), text(&new["format"]));
    if is_set_anew("format") && !matches!(formats, ("int32", "int64") | ("float", "double")) {
        add("format-changed", transition("format", old, new));
    }
    for keyword in ["allOf", "anyOf", "oneOf", "not"] {
        let only_gained_options = keyword.ends_with("yOf") || keyword == "oneOf";
        let is_wider = only_gained_options
            && old[keyword].is_array()
            && missing(&old[keyword], &new[keyword]).next().is_none();
        if is_set_anew(keyword) && !is_wider && new[INT_OR_STRING] != true {
            add("alternatives-changed", transition(keyword, old, new));
        }
    }
    let spelling = |rule: &Value| {
        text(&rule["rule"])
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    for rule in list(&new[RULES]).iter().map(spelling) {
        if !list(&old[RULES]).iter().any(|it| spelling(it) == rule) {
            add("rule-added", format!("it must now satisfy `{rule}`"));
        }
    }
}

fn bounds(add: &mut impl FnMut(&'static str, String), old: &Value, new: &Value) {
    let lower = LOWER_BOUNDS.map(|it| (it, "exclusiveMinimum", 1.0));
    let upper = UPPER_BOUNDS.map(|it| (it, "exclusiveMaximum", -1.0));
    for (keyword, exclusive, inwards) in lower.into_iter().chain(upper) {
        let is_size = !keyword.ends_with("imum");
        let tightness = |node: &Value| {
            let bound = node[keyword]
                .as_f64()
                .filter(|it| !is_size || *it * inwards != 0.0 || inwards < 0.0);
            bound.map(|it| (it * inwards, !is_size && node[exclusive] == true))
        };
        if tightness(new) > tightness(old) {
            let moved = !same(&old[keyword], &new[keyword]);
            add(
                "bound-tightened",
                transition(if moved { keyword } else { exclusive }, old, new),
            );
        }
    }
}

/// How the server stores and merges it.
fn merging(add: &mut impl FnMut(&'static str, String), old: &Value, new: &Value) {
    for (keyword, default) in [(LIST_TYPE, "atomic"), (MAP_TYPE, "granular")] {
        if old[keyword].as_str().unwrap_or(default) != new[keyword].as_str().unwrap_or(default) {
            add("list-type-changed", transition(keyword, old, new));
        }
    }
    if old[LIST_TYPE] == new[LIST_TYPE] && old[LIST_KEYS] != new[LIST_KEYS] {
        add("list-type-changed", transition(LIST_KEYS, old, new));
    }
    let is_open = |node: &Value| node[PRESERVE] == true || node["additionalProperties"] == true;
    if is_open(old) && !is_open(new) {
        add(
            "unknown-fields-dropped",
            "fields that the schema does not name are now dropped".to_owned(),
        );
    }
    if old["nullable"] == true && new["nullable"] != true {
        add("nullable-removed", "null is no longer kept".to_owned());
    }
    if (old[EMBEDDED] == true) != (new[EMBEDDED] == true) {
        add("type-changed", transition(EMBEDDED, old, new));
    }
}
