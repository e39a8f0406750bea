//! How two states of the same samples differ.

use std::{collections::BTreeSet, fmt};

use json_patch::PatchOperation;
use k8s_openapi::jiff::{Timestamp, civil::DateTime};
use serde_json::Value;

use super::inventory::{self, Object, Objects};
use crate::formats::json::text;

/// The server chooses these fields anew for each object, so they are not compared.
const ASSIGNED: [&str; 7] = [
    "clusterIP",
    "clusterIPs",
    "healthCheckNodePort",
    "nodePort",
    "volumeName",
    "lastTransitionTime",
    "observedGeneration",
];

/// Whether a time in a status counts as a part of the state.
#[derive(Clone, Copy, PartialEq)]
pub enum StatusTimes {
    Compared,
    Ignored,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Difference {
    pub title: String,
    pub kind: String,
    pub change: Change,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Missing,
    New,
    /// The field at this pointer is new, or has another value.
    Field(String),
    LostField(String),
}

impl Difference {
    fn pointer(&self) -> Option<&str> {
        match &self.change {
            Change::Field(pointer) | Change::LostField(pointer) => Some(pointer),
            Change::Missing | Change::New => None,
        }
    }

    /// Whether a status says something else, though it has lost nothing.
    pub fn is_another_status(&self) -> bool {
        matches!(&self.change, Change::Field(pointer) if pointer.starts_with("/status/"))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = &self.title;
        match &self.change {
            Change::Missing => write!(formatter, "{title} is missing"),
            Change::New => write!(formatter, "{title} is new"),
            Change::Field(pointer) => write!(formatter, "{title} differs at {pointer}"),
            Change::LostField(pointer) => write!(formatter, "{title} lacks {pointer}"),
        }
    }
}

/// Compares field by field, without metadata, the data of Secrets, and Jobs that have done their work.
pub fn differences(before: &Objects, after: &Objects, times: StatusTimes) -> Vec<Difference> {
    let mut found = Vec::new();
    for title in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let mut add = |object: &Object, change| {
            found.push(Difference {
                title: title.clone(),
                kind: object.resource.kind.clone(),
                change,
            });
        };
        match (before.get(title), after.get(title)) {
            (Some(old), Some(new)) => {
                for patch in json_patch::diff(&comparable(old, times), &comparable(new, times)).0 {
                    let pointer = patch.path().to_string();
                    match patch {
                        PatchOperation::Remove(_) => add(new, Change::LostField(pointer)),
                        _ => add(new, Change::Field(pointer)),
                    }
                }
            }
            (Some(only), None) | (None, Some(only)) if inventory::is_finished_job(&only.value) => {}
            (Some(old), None) => add(old, Change::Missing),
            (None, Some(new)) => add(new, Change::New),
            (None, None) => {}
        }
    }
    found
}

fn differences_in_any_order(expected: &Objects, found: &Objects) -> Vec<Difference> {
    let mut found = found.clone();
    for (title, object) in &mut found {
        if let Some(model) = expected.get(title) {
            order_like(&model.value, &mut object.value);
        }
    }
    differences(expected, &found, StatusTimes::Ignored)
}

/// Puts the named entries of each list of `value` in the order that they have in `model`. An operator that fills
/// a list from a hash map, as with the ports of a Service, gives each new child another order.
pub fn order_like(model: &Value, value: &mut Value) {
    match (model, value) {
        (Value::Object(models), Value::Object(fields)) => {
            for (name, field) in fields {
                order_like(models.get(name).unwrap_or(&Value::Null), field);
            }
        }
        (Value::Array(models), Value::Array(items)) => {
            if items.iter().all(|item| item["name"].is_string()) {
                items.sort_by_cached_key(|item| {
                    let place = models
                        .iter()
                        .position(|model| model["name"] == item["name"]);
                    place.unwrap_or(usize::MAX)
                });
            }
            for (model, item) in models.iter().zip(items) {
                order_like(model, item);
            }
        }
        _ => {}
    }
}

/// Where two undisturbed runs differ anyway, such as in a uid, a time or a generated name.
#[derive(Default)]
pub struct Variation(Vec<Difference>);

impl Variation {
    pub fn learn(&mut self, one: &Objects, other: &Objects) {
        self.0.extend(differences_in_any_order(one, other));
    }

    /// Returns the differences that go beyond this. Objects of a kind whose names vary are only counted.
    pub fn beyond(&self, expected: &Objects, found: &Objects) -> Vec<Difference> {
        let mut differences = differences_in_any_order(expected, found);
        let count = |objects: &Objects, kind: &str| {
            let lasting = objects
                .values()
                .filter(|object| !inventory::is_finished_job(&object.value));
            lasting
                .filter(|object| object.resource.kind == kind)
                .count()
        };
        differences.retain(|difference| {
            let mut known = self.0.iter();
            let kind = &difference.kind;
            match difference.pointer() {
                Some(pointer) => !known.any(|known| {
                    known.title == difference.title && known.pointer() == Some(pointer)
                }),
                None => {
                    !known.any(|known| known.kind == *kind && known.pointer().is_none())
                        || count(expected, kind) != count(found, kind)
                }
            }
        });
        differences
    }
}

/// Returns the fields of `object` that the operator decides.
pub fn comparable(object: &Object, times: StatusTimes) -> Value {
    let mut fields = object.value.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| match name.as_str() {
        "metadata" => false,
        "status" => inventory::is_custom(&object.resource),
        "data" => object.resource.kind != "Secret",
        _ => true,
    });
    let mut value = fields.into();
    strip(&mut value, &|name, _| {
        ASSIGNED.contains(&name) || name.ends_with("uid")
    });
    if let Some(status) = value
        .get_mut("status")
        .filter(|_| times == StatusTimes::Ignored)
    {
        strip_times(status);
    }
    // Conditions are stored in the order in which they first came, which may differ between runs.
    if let Some(Value::Array(conditions)) = value.pointer_mut("/status/conditions") {
        conditions.sort_by_key(|condition| text(&condition["type"]).to_owned());
    }
    // An absent status says the same as an empty one.
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|name, field| {
            name != "status" || field.as_object().is_some_and(|status| !status.is_empty())
        });
    }
    value
}

pub fn strip_times(value: &mut Value) {
    strip(value, &|_, field| is_time(text(field)));
}

fn is_time(text: &str) -> bool {
    text.parse::<Timestamp>().is_ok() || text.contains(':') && text.parse::<DateTime>().is_ok()
}

/// Removes the fields that `is_unwanted` picks by their name and value, at any depth.
fn strip(value: &mut Value, is_unwanted: &dyn Fn(&str, &Value) -> bool) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, field| !is_unwanted(name, field));
            fields
                .values_mut()
                .for_each(|field| strip(field, is_unwanted));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| strip(item, is_unwanted)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn only_named_entries_are_put_in_the_order_of_the_model() {
        let model =
            flow("{args: [a, b], pods: [{name: a, ports: [{name: x}, {name: z}]}, {name: b}]}");
        let mut value = flow(
            "{args: [b, a], pods: [{name: c}, {name: b}, {name: a, ports: [{name: z}, {name: x, port: 1}]}]}",
        );
        order_like(&model, &mut value);
        let expected = "{args: [b, a], pods: [{name: a, ports: [{name: x, port: 1}, {name: z}]}, {name: b}, {name: c}]}";
        assert_eq!(value, flow(expected));
    }
}
