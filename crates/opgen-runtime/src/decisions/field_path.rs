//! Single fields of a `fieldsV1` set, and their values in an object.

use opgen_common::json::list;
use serde_json::{Map, Value};

use super::managed_fields::{Step, item_named};

/// The keys that lead to a field in a set, such as `f:spec`, `f:ports`, `k:{"port":80}`, `f:name`.
pub(super) struct FieldPath<'a>(Vec<&'a str>);

impl<'a> FieldPath<'a> {
    /// Those of the fields in `set` that have none below them.
    pub fn all_in(set: &'a Value) -> Vec<Self> {
        let mut paths = Vec::new();
        let keys = set.as_object().into_iter().flatten();
        for (key, below) in keys.filter(|(key, _)| *key != ".") {
            let mut inner = Self::all_in(below);
            if is_whole(below) {
                inner.push(Self(Vec::new()));
            }
            inner.iter_mut().for_each(|path| path.0.insert(0, key));
            paths.extend(inner);
        }
        paths
    }

    pub fn is_in(&self, set: &Value) -> bool {
        let mut keys = self.0.iter();
        keys.try_fold(set, |set, key| set.get(key)).is_some()
    }

    /// `None` also for an empty map, which says nothing and which the server fills in freely.
    pub fn value_in<'v>(&self, object: &'v Value) -> Option<&'v Value> {
        let enter = |value: &'v Value, key: &&str| match key.strip_prefix("f:") {
            Some(name) => &value[name],
            None => item_named(key, value),
        };
        let value = self.0.iter().fold(object, enter);
        (!value.is_null() && !is_whole(value)).then_some(value)
    }

    /// As in `.spec.ports[port=80].name`.
    pub fn label(&self) -> String {
        let step = |key: &&str| match key.split_once(':') {
            Some(("f", name)) => format!(".{name}"),
            Some((_, item)) => {
                let item = item.trim_matches(['{', '}']).replace("\":", "=");
                format!("[{}]", item.replace('"', ""))
            }
            None => String::new(),
        };
        self.0.iter().map(step).collect()
    }
}

/// The part of `object` that `set` covers.
pub(super) fn part_covered(object: &Value, set: &Value) -> Value {
    match object {
        _ if is_whole(set) => object.clone(),
        Value::Object(fields) => {
            let covered = fields.iter().filter_map(|(name, field)| {
                let below = Step::Field(name).enter(set)?;
                Some((name.clone(), part_covered(field, below)))
            });
            Value::Object(covered.collect())
        }
        _ => {
            let covered = list(object).iter().filter_map(|item| {
                let below = Step::Item(0, item).enter(set)?;
                Some(part_covered(item, below))
            });
            Value::Array(covered.collect())
        }
    }
}

fn is_whole(set: &Value) -> bool {
    set.as_object().is_some_and(Map::is_empty)
}

/// The first few of `labels`, for a message.
pub(super) fn listed(labels: &[String]) -> String {
    const NAMED: usize = 3;
    match labels.split_at_checked(NAMED) {
        Some((named, rest)) if !rest.is_empty() => {
            format!("{} and {} more", named.join(", "), rest.len())
        }
        _ => labels.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set() -> Value {
        let port = json!({".": {}, "f:port": {}, "f:name": {}});
        json!({"f:args": {}, "f:ports": {r#"k:{"port":80}"#: port}})
    }

    fn object() -> Value {
        let ours = json!({"port": 80, "name": "web", "protocol": "TCP"});
        json!({"args": ["a"], "ports": [{"port": 81}, ours], "theirs": 1})
    }

    #[test]
    fn each_field_of_a_set_has_a_label_and_a_value() {
        let set = set();
        let object = object();
        let paths = FieldPath::all_in(&set);
        let found = paths
            .iter()
            .map(|path| (path.label(), json!(path.value_in(&object))));
        assert_eq!(
            Value::from_iter(found),
            json!({".args": ["a"], ".ports[port=80].name": "web", ".ports[port=80].port": 80})
        );
    }

    #[test]
    fn defaults_and_the_entries_of_others_are_not_covered() {
        assert_eq!(
            part_covered(&object(), &set()),
            json!({"args": ["a"], "ports": [{"port": 80, "name": "web"}]})
        );
    }
}
