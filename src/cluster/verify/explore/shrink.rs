//! Simpler walks that may show the same flaw, and the field that a walk is about.

use serde_json::Value;

use super::{
    draw::pointer,
    walk::{Fault, Step, Walk},
};
use crate::formats::json::pointer_to;

const LONGEST_LABEL: usize = 63;
const NAME: &str = "/metadata/name";

/// Returns simpler walks, the boldest first. `longest` is the greatest length that a text seems allowed.
pub fn simpler(walk: &[Step], sample: &Value, longest: Option<usize>) -> Vec<Walk> {
    let mut walks = Vec::new();
    let tail = |count: usize| {
        let mut tail = walk[walk.len().saturating_sub(count)..].to_vec();
        tail.iter_mut()
            .take(1)
            .for_each(|first| *first = Step::to(&first.object));
        tail
    };
    walks.extend([tail(2), tail(3)]);
    // With fewer steps before it, the same request may have another number.
    if let [_, _, .., last] = walk
        && let Some(fault) = last.fault
    {
        let shifted = [-1, 1].into_iter().filter_map(|by| fault.shifted(by));
        walks.extend(shifted.map(|fault| [&tail(2)[..1], &[last.clone().with(fault)]].concat()));
    }
    let calm = |step: &Step| Step {
        fault: None,
        ..step.clone()
    };
    walks.push(walk.iter().map(calm).collect());
    for (index, step) in walk.iter().enumerate() {
        let replaced = |with: Option<Step>| {
            let mut walk = walk.to_vec();
            walk.splice(index..=index, with);
            walk
        };
        walks.extend((index + 1 < walk.len()).then(|| replaced(None)));
        walks.push(replaced(Some(calm(step))));
        if let Some(Fault::KilledAtWrite(_)) = step.fault {
            walks.push(replaced(Some(step.clone().with(Fault::Down))));
        }
    }
    for step in walk {
        for (place, value) in smaller_values(&step.object, sample, longest) {
            // An item is removed only in the steps whose list equals this one, where the index means the same.
            let parent = pointer::parent(&place).unwrap_or_default();
            let is_entry =
                value.is_none() && step.object.pointer(parent).is_some_and(Value::is_array);
            let shared = if is_entry { parent } else { &place };
            let old = step.object.pointer(shared);
            let change = |step: &Step| {
                let object = (step.object.pointer(shared) == old)
                    .then(|| pointer::with(&step.object, &place, value.as_ref()));
                Step {
                    object: object.flatten().unwrap_or(step.object.clone()),
                    ..step.clone()
                }
            };
            walks.push(walk.iter().map(change).collect());
        }
    }
    let mut distinct: Vec<Walk> = Vec::new();
    for candidate in walks {
        let is_idle = |pair: &[Step]| {
            pair[0].object == pair[1].object
                && pair[1] == Step::to(&pair[1].object)
                && pair[0].fault.is_none()
        };
        if candidate != walk && !candidate.windows(2).any(is_idle) && !distinct.contains(&candidate)
        {
            distinct.push(candidate);
        }
    }
    distinct
}

fn smaller_values(
    object: &Value,
    sample: &Value,
    longest: Option<usize>,
) -> Vec<(String, Option<Value>)> {
    let places = pointer::differences(sample, object);
    let reverted = places
        .iter()
        .map(|place| (place.clone(), sample.pointer(place).cloned()));
    let mut values = Vec::from_iter(reverted);
    for place in &places {
        let usual = sample.pointer(place).unwrap_or(&Value::Null);
        trim(
            place,
            object.pointer(place).unwrap_or(&Value::Null),
            usual,
            longest,
            &mut values,
        );
    }
    values
}

/// Adds ways to make `value` smaller. A list is not cut below the length that it has in the sample.
fn trim(
    place: &str,
    value: &Value,
    usual: &Value,
    longest: Option<usize>,
    values: &mut Vec<(String, Option<Value>)>,
) {
    match value {
        Value::String(text) if text.chars().count() > 16 && value != usual => {
            // Another child may have a lower limit than the one that was refused first.
            for length in [
                LONGEST_LABEL + 1,
                longest.map_or(text.len() / 2, |length| length + 1),
            ] {
                let cut = String::from_iter(text.chars().take(length));
                values.extend((cut != *text).then(|| (place.to_owned(), Some(cut.into()))));
            }
        }
        Value::Array(items) if items.len() > usual.as_array().map_or(1, Vec::len) => {
            values.extend(
                (0..items.len())
                    .rev()
                    .map(|index| (pointer_to(place, &index.to_string()), None)),
            );
        }
        Value::Array(items) if usual.is_null() => {
            let items = items.iter().enumerate();
            items.for_each(|(index, item)| {
                trim(
                    &pointer_to(place, &index.to_string()),
                    item,
                    usual,
                    longest,
                    values,
                )
            });
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                values.extend((fields.len() > 1).then(|| (pointer_to(place, name), None)));
                trim(
                    &pointer_to(place, name),
                    field,
                    &Value::Null,
                    longest,
                    values,
                );
            }
        }
        _ => {}
    }
}

/// Returns the pointer of the last edit. For an object that is only created, it is where that differs from
/// the sample.
pub fn place_of(walk: &[Step], sample: &Value) -> Option<String> {
    let mut earlier = walk.iter().rev().map(|step| &step.object);
    let last = earlier.next()?;
    let earlier = earlier.chain([sample]).find(|object| *object != last)?;
    let places = pointer::differences(earlier, last);
    places
        .iter()
        .find(|place| *place == NAME)
        .or(places.first())
        .cloned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    fn shrunk(
        mut walk: Walk,
        sample: &Value,
        longest: Option<usize>,
        fails: impl Fn(&[Step]) -> bool,
    ) -> Walk {
        while let Some(next) = simpler(&walk, sample, longest)
            .into_iter()
            .find(|candidate| fails(candidate))
        {
            walk = next;
        }
        walk
    }

    #[test]
    fn a_walk_shrinks_to_the_one_edit_that_matters() {
        let sample = flow("spec: {a: 1, b: 1, list: [x]}");
        let walk = [
            "spec: {a: 2, b: 1, list: [x]}",
            "spec: {a: 2, b: 2, list: [x, w, z], extra: {c: 1}}",
            "spec: {a: 3, b: 2, list: [x], extra: {c: 1}}",
        ];
        let walk = walk.map(|yaml| Step::to(&flow(yaml)).with(Fault::KilledAtWrite(2)));
        let length = |step: &Step| step.object["spec"]["list"].as_array().map_or(0, Vec::len);
        let fails = |walk: &[Step]| {
            walk.windows(2)
                .any(|pair| length(&pair[0]) > length(&pair[1]))
        };
        let walk = shrunk(walk.into(), &sample, None, fails);
        let expected = [flow("spec: {a: 1, b: 1, list: [x, w]}"), sample.clone()];
        assert_eq!(walk, expected.each_ref().map(Step::to));
        assert_eq!(place_of(&walk, &sample).unwrap(), "/spec/list");
    }

    #[test]
    fn a_long_text_shrinks_to_just_over_its_bound() {
        let named = |length: usize| serde_json::json!({"metadata": {"name": "a".repeat(length)}});
        let fails = |walk: &[Step]| walk[0].object["metadata"]["name"].as_str().unwrap().len() > 52;
        let walk = shrunk(vec![Step::to(&named(253))], &named(4), Some(52), fails);
        assert_eq!(walk, [Step::to(&named(53))]);
    }
}
