//! Defaults that mean nothing in themselves, but decide whether a field is there where that is asked.

use super::{place::Place, values::is_empty};
use crate::crd::schema::{Keyword, Schema};

pub(super) fn compare(place: &mut Place) {
    let old = place.old;
    let new = place.new;
    for name in new.required() {
        let [had, has] = [old, new].map(|schema| schema.property(name).default());
        if had.is_some_and(is_empty)
            && has.is_none()
            && old.required().any(|required| required == name)
        {
            place.add(
                "newly-required",
                format!("{name} is required, and has lost its default"),
            );
        }
    }
    let most = new.get(Keyword::MaxProperties).as_u64();
    let is_counted = most.is_some_and(|most| most < new.properties().count() as u64);
    let alternatives = [Keyword::AllOf, Keyword::AnyOf, Keyword::OneOf, Keyword::Not];
    let alternatives = String::from_iter(alternatives.map(|keyword| old.get(keyword).to_string()));
    for (name, _) in new
        .properties()
        .filter(|(_, property)| property.default().is_some())
    {
        let is_new = !old.property(name).exists();
        let is_asked = is_counted || alternatives.contains(&format!("{name:?}"));
        if is_asked && (is_new || has_changed_quietly(old, new, name)) {
            let message = format!("{name} now has a default, and it matters which fields are set");
            place.add("default-changed", message);
        }
    }
    for rule in old.rules().filter_map(|rule| rule.rule) {
        let mut tested = rule.split("has(self.").skip(1);
        if let Some(path) = tested.find_map(|rest| {
            let path = rest.split_once(')')?.0;
            let (parents, name) = path.rsplit_once('.').unwrap_or(("", path));
            let [old, new] = [old, new]
                .map(|schema| parents.split_terminator('.').fold(schema, Schema::property));
            has_changed_quietly(old, new, name).then_some(path)
        }) && new.rules().any(|other| other.rule == Some(rule))
        {
            let message =
                format!("whether {path} has a default has changed, and `{rule}` asks if it is set");
            place.add("default-changed", message);
        }
    }
}

/// Whether an optional field has gained or lost an empty default, which alone is only a note.
fn has_changed_quietly(old: Schema, new: Schema, name: &str) -> bool {
    let [had, has] = [old, new].map(|schema| schema.property(name).default());
    had.xor(has).is_some_and(is_empty) && !old.required().any(|required| required == name)
}
