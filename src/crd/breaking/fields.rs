//! Compares two schemas of one version, field by field.

use serde_json::{Value, json};

use super::report::Findings;
use crate::{
    crd::schema::{CelRule, Keyword, Schema, SchemaBuf},
    formats::json::{missing, same, text},
};

const IMPLIED: [&str; 3] = [".apiVersion", ".kind", ".metadata"];
const LOWER_BOUNDS: [Keyword; 4] = [
    Keyword::Minimum,
    Keyword::MinLength,
    Keyword::MinItems,
    Keyword::MinProperties,
];
const UPPER_BOUNDS: [Keyword; 4] = [
    Keyword::Maximum,
    Keyword::MaxLength,
    Keyword::MaxItems,
    Keyword::MaxProperties,
];

pub(super) fn compare(findings: &mut Findings, path: &str, old: Schema, new: Schema) {
    let (old_type, new_type) = (old.type_in_words(), new.type_in_words());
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

    for name in missing(new.get(Keyword::Required), old.get(Keyword::Required)) {
        findings.add(
            &format!("{path}.{}", text(name)),
            "newly-required",
            "it is now required",
        );
    }
    let new_children: std::collections::BTreeMap<_, _> = new.children().collect();
    for (step, old_child) in old.children() {
        let path = format!("{path}{step}");
        match new_children.get(&step).copied() {
            // `gen` gives a spec this default once it requires nothing.
            Some(new_child)
                if old.requires(&step[1..])
                    && old_child.default().is_none()
                    && new_child.default() == Some(&json!({})) =>
            {
                let mut old_child = SchemaBuf::from(old_child);
                old_child.set(Keyword::Default, json!({}));
                compare(findings, &path, old_child.view(), new_child);
            }
            Some(new_child) => compare(findings, &path, old_child, new_child),
            None if IMPLIED.contains(&&*path) => {}
            None => findings.add(&path, "field-removed", "it is gone"),
        }
    }
    // Where anything could be stored, a new schema is a new limit on it.
    let was_open = old.preserves_unknown_fields();
    for step in new_children.keys().filter(|_| was_open) {
        if !old.children().any(|(it, _)| it == *step)
            && new_children[step].get(Keyword::Type).is_string()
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
pub(super) fn compare_names(findings: &mut Findings, old: Schema, new: Schema) {
    for (name, node) in new.property("metadata").properties() {
        if old.property("metadata").property(name).json().is_null() {
            let implied = SchemaBuf::from(node).split_off(&[Keyword::Type]);
            compare(findings, &format!(".metadata.{name}"), implied.view(), node);
        }
    }
}

/// `value` without the fields that `node` does not know. A struct's default gains each new field.
fn known_part(node: Schema, value: &Value) -> Value {
    let Some(members) = value
        .as_object()
        .filter(|_| node.get(Keyword::Properties).is_object() && !node.preserves_unknown_fields())
    else {
        return value.clone();
    };
    let known = members.iter().filter_map(|(name, it)| {
        let property = node.get(Keyword::Properties).get(name)?;
        Some((name.clone(), known_part(Schema::new(property), it)))
    });
    known.collect()
}

fn transition(keyword: Keyword, old: Schema, new: Schema) -> String {
    let [old, new] = [old, new].map(|it| {
        it.entry(keyword)
            .map_or("none".to_owned(), Value::to_string)
    });
    format!("its {keyword} was {old}, and is {new}")
}

fn values(add: &mut impl FnMut(&'static str, String), old: Schema, new: Schema) {
    let changed = |keyword: Keyword| !same(old.get(keyword), new.get(keyword));
    let is_set_anew = |keyword: Keyword| new.has(keyword) && changed(keyword);
    if changed(Keyword::Default)
        && !same(
            old.get(Keyword::Default),
            &known_part(old, new.get(Keyword::Default)),
        )
    {
        add("default-changed", transition(Keyword::Default, old, new));
    }
    if new.enum_values().is_some() && !old.has(Keyword::Enum) {
        add(
            "enum-added",
            format!("it is now limited to {}", new.get(Keyword::Enum)),
        );
    }
    for gone in missing(old.get(Keyword::Enum), new.get(Keyword::Enum))
        .filter(|it| new.enum_values().is_some() && !it.is_null())
    {
        add("enum-value-removed", format!("{gone} is no longer allowed"));
    }
    // Whether one pattern or rule allows all that another does cannot be told in general.
    for (keyword, change) in [
        (Keyword::Pattern, "pattern-changed"),
        (Keyword::MultipleOf, "bound-tightened"),
    ] {
        if is_set_anew(keyword) {
            add(change, transition(keyword, old, new));
        }
    }
    let formats = (old.format(), new.format());
    if is_set_anew(Keyword::Format) && !matches!(formats, ("int32", "int64") | ("float", "double"))
    {
        add("format-changed", transition(Keyword::Format, old, new));
    }
    for keyword in [Keyword::AllOf, Keyword::AnyOf, Keyword::OneOf, Keyword::Not] {
        let only_gained_options = matches!(keyword, Keyword::AnyOf | Keyword::OneOf);
        let is_wider = only_gained_options
            && old.get(keyword).is_array()
            && missing(old.get(keyword), new.get(keyword)).next().is_none();
        if is_set_anew(keyword) && !is_wider && !new.is_int_or_string() {
            add("alternatives-changed", transition(keyword, old, new));
        }
    }
    let spelling = |it: CelRule| {
        it.rule
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    for rule in new.rules().map(spelling) {
        if !old.rules().any(|it| spelling(it) == rule) {
            add("rule-added", format!("it must now satisfy `{rule}`"));
        }
    }
}

fn bounds(add: &mut impl FnMut(&'static str, String), old: Schema, new: Schema) {
    let lower = LOWER_BOUNDS.map(|it| (it, Keyword::ExclusiveMinimum, 1.0));
    let upper = UPPER_BOUNDS.map(|it| (it, Keyword::ExclusiveMaximum, -1.0));
    for (keyword, exclusive, inwards) in lower.into_iter().chain(upper) {
        let is_size = !matches!(keyword, Keyword::Minimum | Keyword::Maximum);
        let tightness = |node: Schema| {
            let bound = node
                .get(keyword)
                .as_f64()
                .filter(|it| !is_size || *it * inwards != 0.0 || inwards < 0.0);
            bound.map(|it| (it * inwards, !is_size && node.get(exclusive) == true))
        };
        if tightness(new) > tightness(old) {
            let moved = !same(old.get(keyword), new.get(keyword));
            add(
                "bound-tightened",
                transition(if moved { keyword } else { exclusive }, old, new),
            );
        }
    }
}

/// How the server stores and merges it.
fn merging(add: &mut impl FnMut(&'static str, String), old: Schema, new: Schema) {
    for (keyword, default) in [
        (Keyword::ListType, "atomic"),
        (Keyword::MapType, "granular"),
    ] {
        if old.get(keyword).as_str().unwrap_or(default)
            != new.get(keyword).as_str().unwrap_or(default)
        {
            add("list-type-changed", transition(keyword, old, new));
        }
    }
    if old.get(Keyword::ListType) == new.get(Keyword::ListType)
        && old.get(Keyword::ListMapKeys) != new.get(Keyword::ListMapKeys)
    {
        add(
            "list-type-changed",
            transition(Keyword::ListMapKeys, old, new),
        );
    }
    if old.allows_any_field() && !new.allows_any_field() {
        add(
            "unknown-fields-dropped",
            "fields that the schema does not name are now dropped".to_owned(),
        );
    }
    if old.is_nullable() && !new.is_nullable() {
        add("nullable-removed", "null is no longer kept".to_owned());
    }
    if old.is_embedded_resource() != new.is_embedded_resource() {
        add(
            "type-changed",
            transition(Keyword::EmbeddedResource, old, new),
        );
    }
}
