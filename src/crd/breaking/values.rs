//! Defaults, and the keywords that say which values are allowed.

use serde_json::{Value, json};

use super::place::Place;
use crate::{
    crd::schema::{Keyword, Schema, SchemaBuf, violations},
    formats::json::{list, missing, same},
};

/// The server ignores any other format of a string.
const KNOWN_FORMATS: &str = "bsonobjectid byte cidr creditcard date datetime duration email hexcolor hostname \
    ipv4 ipv6 isbn isbn10 isbn13 k8slongname k8sshortname mac rgbcolor ssn uri uuid uuid3 uuid4 uuid5";

pub(super) fn compare(place: &mut Place) {
    let old = place.old;
    let new = place.new;
    default(place);
    if new.enum_values().is_some() && !old.has(Keyword::Enum) {
        place.add(
            "enum-added",
            format!("it is now limited to {}", new.get(Keyword::Enum)),
        );
    }
    for gone in missing(old.get(Keyword::Enum), new.get(Keyword::Enum))
        .filter(|values| new.enum_values().is_some() && !values.is_null())
    {
        place.add("enum-value-removed", format!("{gone} is no longer allowed"));
    }
    if holds_every_old_value(old, new) {
        return;
    }
    // Whether one pattern allows all that another does cannot be told in general.
    if place.is_set_anew(Keyword::Pattern) {
        place.changed("pattern-changed", Keyword::Pattern);
    }
    let [had, has] = [old, new].map(|schema| schema.format().replace('-', ""));
    let is_checked = match new.type_() {
        "string" => KNOWN_FORMATS.split_whitespace().any(|known| known == has),
        "number" => has == "float" && old.type_() == "number",
        _ => false,
    };
    if had != has && is_checked {
        place.changed("format-changed", Keyword::Format);
    }
    let either = json!([{"type": "integer"}, {"type": "string"}]);
    for keyword in [Keyword::AllOf, Keyword::AnyOf, Keyword::OneOf, Keyword::Not] {
        let only_spells_the_type = new.is_int_or_string()
            && [&either, &json!([{"anyOf": either}])].contains(&new.get(keyword));
        if place.is_set_anew(keyword) && !only_spells_the_type && !allows_more(keyword, old, new) {
            place.changed("alternatives-changed", keyword);
        }
    }
}

/// Then no new bound or pattern matters.
pub(super) fn holds_every_old_value(old: Schema, new: Schema) -> bool {
    if !old.has(Keyword::Enum) || old.format() != new.format() {
        return false;
    }
    let mut limits = SchemaBuf::from(new);
    limits.split_off(&[Keyword::Enum]);
    let mut values = list(old.get(Keyword::Enum)).iter();
    values.all(|value| violations(limits.view(), value, false).is_empty())
}

fn default(place: &mut Place) {
    let old = place.old;
    let new = place.new;
    let [had, has] = [old, new].map(|schema| schema.get(Keyword::Default));
    let is_reordered = ["map", "set"].contains(&new.list_type())
        && had.is_array()
        && has.is_array()
        && missing(had, has).chain(missing(has, had)).next().is_none();
    if same(had, has) || same(had, &known_part(old, has)) || is_reordered {
        return;
    }
    place.changed_or_noted(
        !is_empty(had) || !is_empty(has),
        "default-changed",
        Keyword::Default,
    );
}

/// A client in Go cannot even tell these from no value.
pub(super) fn is_empty(default: &Value) -> bool {
    [Value::Null, json!(""), json!([])].contains(default)
}

/// `value` without the fields that `node` does not know. A struct's default gains each new field.
fn known_part(node: Schema, value: &Value) -> Value {
    let Some(members) = value
        .as_object()
        .filter(|_| node.get(Keyword::Properties).is_object() && !node.preserves_unknown_fields())
    else {
        return value.clone();
    };
    let known = members.iter().filter_map(|(name, member)| {
        let property = node.get(Keyword::Properties).get(name)?;
        Some((name.clone(), known_part(Schema::new(property), member)))
    });
    known.collect()
}

fn allows_more(keyword: Keyword, old: Schema, new: Schema) -> bool {
    let had = old.get(keyword);
    let has = new.get(keyword);
    let mut gone = missing(had, has);
    let mut added = missing(has, had);
    // A value that fits two of them fits none, so each new one must ask for a field that none has.
    let is_for_a_new_field = |option: &Value| {
        let mut required = Schema::new(option).required();
        !old.allows_any_field() && required.any(|name| old.field(name).is_none())
    };
    match keyword {
        _ if list(had).is_empty() => false,
        Keyword::AllOf => added.next().is_none(),
        Keyword::AnyOf => gone.next().is_none(),
        _ => gone.next().is_none() && added.all(is_for_a_new_field),
    }
}
