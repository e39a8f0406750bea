//! Compares two schemas of one version, field by field.

use std::collections::{BTreeMap, HashSet};

use super::{bounds, place::Place, presence, report::Findings, rules, values};
use crate::crd::schema::{Keyword, Schema, SchemaBuf};

const IMPLIED: [&str; 3] = [".apiVersion", ".kind", ".metadata"];

pub(super) fn compare(findings: &mut Findings, path: &str, old: Schema, new: Schema) {
    let mut place = Place {
        findings,
        path,
        old,
        new,
    };
    let types = (old.type_in_words(), new.type_in_words());
    if types.0 != types.1 {
        let is_wider = matches!(
            types,
            (_, "any") | ("integer", "number") | ("integer" | "string", "integer or string")
        );
        let message = format!("its type was {}, and is {}", types.0, types.1);
        place
            .findings
            .add_or_note(!is_wider, path, "type-changed", message);
        if !is_wider {
            return;
        }
    }
    values::compare(&mut place);
    if !values::holds_every_old_value(old, new) {
        bounds::compare(&mut place);
    }
    presence::compare(&mut place);
    rules::compare(&mut place);
    merging(&mut place);
    children(findings, path, old, new);
}

fn children(findings: &mut Findings, path: &str, old: Schema, new: Schema) {
    let required: HashSet<&str> = old.required().collect();
    let is_defaulted = |name| new.property(name).default().is_some();
    for name in new
        .required()
        .filter(|name| !required.contains(name) && !is_defaulted(name))
    {
        findings.add(
            &format!("{path}.{name}"),
            "newly-required",
            "it is now required",
        );
    }
    let mut added: BTreeMap<_, _> = new.children().collect();
    for (step, old_child) in old.children() {
        let path = format!("{path}{step}");
        // The fields of a struct that has become a map are its entries.
        let as_entry = Some(new.map_values()).filter(|values| values.exists());
        match added.remove(&step).or(as_entry) {
            // No object has ever been without it, so a default changes none.
            Some(new_child)
                if required.contains(&step[1..])
                    && old_child.default().is_none()
                    && new_child.default().is_some() =>
            {
                let mut old_child = SchemaBuf::from(old_child);
                old_child.set(Keyword::Default, new_child.get(Keyword::Default).clone());
                compare(findings, &path, old_child.view(), new_child);
            }
            Some(new_child) => compare(findings, &path, old_child, new_child),
            None if IMPLIED.contains(&&*path) => {}
            None if new.allows_any_field() => {
                findings.add_or_note(
                    false,
                    &path,
                    "field-removed",
                    "it is kept, but no longer described",
                );
            }
            None => findings.add(&path, "field-removed", "it is gone"),
        }
    }
    // Where anything could be stored, a new schema is a new limit on it.
    for (step, child) in added.into_iter().filter(|_| old.preserves_unknown_fields()) {
        let path = format!("{path}{step}");
        if child.type_in_words() != "any" && !IMPLIED.contains(&&*path) {
            findings.add(
                &path,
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

/// How the server stores and merges it.
fn merging(place: &mut Place) {
    let old = place.old;
    let new = place.new;
    let list_type = |schema: Schema<'_>| {
        schema
            .get(Keyword::ListType)
            .as_str()
            .unwrap_or("atomic")
            .to_owned()
    };
    let keys =
        |schema: Schema<'_>| HashSet::<String>::from_iter(schema.list_keys().map(str::to_owned));
    if list_type(old) != list_type(new) {
        place.changed("list-type-changed", Keyword::ListType);
    } else if keys(old) != keys(new) {
        place.changed("list-type-changed", Keyword::ListMapKeys);
    }
    if (old.map_type() == "atomic") != (new.map_type() == "atomic") {
        place.changed_or_noted(false, "list-type-changed", Keyword::MapType);
    }
    if old.allows_any_field() && !new.allows_any_field() {
        place.add(
            "unknown-fields-dropped",
            "fields that the schema does not name are now dropped",
        );
    }
    if old.is_nullable() && !new.is_nullable() {
        place.add("nullable-removed", "null is no longer kept");
    }
    if old.is_embedded_resource() != new.is_embedded_resource() {
        place.changed("type-changed", Keyword::EmbeddedResource);
    }
}
