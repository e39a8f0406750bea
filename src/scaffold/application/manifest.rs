//! One object of the input, and the ways to look through it.

use std::fmt::{self, Display};

use serde_json::Value;

use crate::formats::json::{list, pointer_keys, pointer_to, text};

pub const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Manifest {
    /// Its file and line.
    pub origin: String,
    pub group: String,
    pub version: String,
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    /// Without `apiVersion` and `kind`.
    pub json: Value,
}

/// Where a value is in an object.
pub struct Place<'a> {
    pub pointer: String,
    /// The keys on the way there, without the indexes of lists.
    pub keys: Vec<&'a str>,
    /// The object or list that holds it.
    pub parent: &'a Value,
    /// The item before it, in a list.
    pub previous: Option<&'a Value>,
}

pub struct Container<'a> {
    pub pointer: String,
    pub json: &'a Value,
    pub is_init: bool,
}

impl Manifest {
    pub fn is(&self, group: &str, kinds: &str) -> bool {
        self.group == group && kinds.split(' ').any(|kind| kind == self.kind)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.json["metadata"]["annotations"][key].as_str()
    }

    /// The pointer to what has a pod's `metadata` and `spec`.
    pub fn pod_template(&self) -> Option<&'static str> {
        match (self.group.as_str(), self.kind.as_str()) {
            ("", "Pod") => Some(""),
            ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
            ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
            | ("batch", "Job")
            | ("", "ReplicationController") => Some("/spec/template"),
            _ => None,
        }
    }

    pub fn at(&self, pointer: &str) -> &Value {
        self.json.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// Those that keep running come first.
    pub fn containers(&self) -> Vec<Container<'_>> {
        let lists = self.pod_template().into_iter().flat_map(|template| {
            [("containers", false), ("initContainers", true)]
                .map(|(field, is_init)| (format!("{template}/spec/{field}"), is_init))
        });
        let containers = lists.flat_map(|(pointer, is_init)| {
            let all = list(self.at(&pointer)).iter().enumerate();
            all.map(move |(index, json)| Container {
                pointer: format!("{pointer}/{index}"),
                json,
                is_init,
            })
        });
        containers.collect()
    }

    /// Calls `visit` for every value inside it.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&Place<'a>, &'a Value)) {
        let mut place = Place {
            pointer: String::new(),
            keys: Vec::new(),
            parent: &self.json,
            previous: None,
        };
        walk(&self.json, &mut place, &mut visit);
    }

    /// A pointer as `--field` takes it, such as `Deployment/web:spec.template.spec.containers[app].image`.
    pub fn place(&self, pointer: &str) -> String {
        let mut path = String::new();
        let mut value = &self.json;
        for key in pointer_keys(pointer) {
            let is_plain = |key: &str| {
                key.chars()
                    .all(|character| character.is_ascii_alphanumeric() || "-_".contains(character))
            };
            if let (Value::Array(items), Ok(index)) = (value, key.parse::<usize>()) {
                value = items.get(index).unwrap_or(&Value::Null);
                let name = text(&value["name"]);
                let is_fit = is_plain(name)
                    && name.starts_with(|character: char| character.is_ascii_alphabetic());
                path += &format!("[{}]", if is_fit { name } else { &key });
                continue;
            }
            value = &value[&key];
            path += &if is_plain(&key) {
                format!(".{key}")
            } else {
                format!("[{key:?}]")
            };
        }
        format!("{self}:{}", path.trim_start_matches('.'))
    }
}

impl Display for Manifest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{}/{}",
            self.kind.escape_debug(),
            self.name.escape_debug()
        )
    }
}

impl<'a> Place<'a> {
    /// The key that is `up` above the last, or an empty one.
    pub fn key(&self, up: usize) -> &'a str {
        self.keys.iter().rev().nth(up).copied().unwrap_or_default()
    }
}

fn walk<'a>(
    value: &'a Value,
    place: &mut Place<'a>,
    visit: &mut impl FnMut(&Place<'a>, &'a Value),
) {
    let length = place.pointer.len();
    let mut enter = |place: &mut Place<'a>, step: String, previous, inner: &'a Value| {
        place.parent = value;
        place.previous = previous;
        place.pointer += &step;
        visit(place, inner);
        walk(inner, place, visit);
        place.pointer.truncate(length);
    };
    match value {
        Value::Object(entries) => {
            for (key, inner) in entries {
                place.keys.push(key);
                enter(place, pointer_to("", key), None, inner);
                place.keys.pop();
            }
        }
        Value::Array(items) => {
            for (index, inner) in items.iter().enumerate() {
                enter(place, format!("/{index}"), items[..index].last(), inner);
            }
        }
        _ => {}
    }
}
