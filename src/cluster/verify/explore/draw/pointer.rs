//! Edits and compares objects at JSON pointers.

use json_patch::jsonptr::Pointer;
use serde_json::Value;

use crate::formats::json::{pointer_to, split_pointer};

/// Returns `object` with `value` at `pointer`, or with nothing there if `value` is `None`. It makes no
/// parent and no new item of a list, and returns `None` if it would have to.
pub fn with(object: &Value, pointer: &str, value: Option<&Value>) -> Option<Value> {
    let mut object = object.clone();
    let (parent, key) = split_pointer(pointer)?;
    match (object.pointer_mut(parent)?, value) {
        (Value::Object(fields), Some(value)) => drop(fields.insert(key, value.clone())),
        (Value::Object(fields), None) => drop(fields.remove(&key)),
        (Value::Array(items), value) => {
            let index = key
                .parse::<usize>()
                .ok()
                .filter(|index| *index < items.len())?;
            items.splice(index..=index, value.cloned());
        }
        _ => return None,
    }
    Some(object)
}

/// Returns the outermost pointers at which the two differ. Lists of different lengths differ as a whole.
pub fn differences(left: &Value, right: &Value) -> Vec<String> {
    differences_at(Pointer::root().as_str(), Some(left), Some(right))
}

fn differences_at(pointer: &str, left: Option<&Value>, right: Option<&Value>) -> Vec<String> {
    match (left, right) {
        _ if left == right => Vec::new(),
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            let only_right = right.keys().filter(|key| !left.contains_key(*key));
            left.keys()
                .chain(only_right)
                .flat_map(|key| {
                    differences_at(&pointer_to(pointer, key), left.get(key), right.get(key))
                })
                .collect()
        }
        (Some(Value::Array(left)), Some(Value::Array(right))) if left.len() == right.len() => (0
            ..left.len())
            .flat_map(|index| {
                let item = pointer_to(pointer, &index.to_string());
                differences_at(&item, left.get(index), right.get(index))
            })
            .collect(),
        _ => vec![pointer.to_owned()],
    }
}

pub fn is_within(pointer: &str, ancestor: &str) -> bool {
    match (Pointer::parse(pointer), Pointer::parse(ancestor)) {
        (Ok(pointer), Ok(ancestor)) => pointer.starts_with(ancestor),
        _ => false,
    }
}

pub fn parent(pointer: &str) -> Option<&str> {
    split_pointer(pointer).map(|(parent, _)| parent)
}

/// Goes from the parent of `pointer` up to the root.
pub fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(parent(pointer), |ancestor| parent(ancestor))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pointer_is_within_its_ancestors_and_not_within_a_prefix_of_its_key() {
        for ancestor in ["", "/spec", "/spec/ports"] {
            assert!(is_within("/spec/ports", ancestor), "{ancestor}");
        }
        assert!(!is_within("/spec/ports", "/spec/port"));
    }

    #[test]
    fn a_difference_in_a_key_with_a_slash_can_be_edited_away() {
        let left = json!({"labels": {"a/b~c": 1}});
        let right = json!({"labels": {"a/b~c": 2}});
        let found = differences(&left, &right);
        assert_eq!(found, ["/labels/a~1b~0c"]);
        assert_eq!(with(&left, &found[0], Some(&json!(2))), Some(right));
    }
}
