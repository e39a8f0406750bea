//! What a settled object has come to, and how two of those differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::draw::pointer;
use crate::{
    cluster::verify::transcript::Intent,
    formats::json::{list, text},
};

/// They differ with the owner's uid, or with its history.
const UNCOMPARED: [&str; 6] = [
    "opgen/applied-hash",
    "opgen/created-once",
    "opgen/owner",
    "ownerReferences",
    "lastTransitionTime",
    "observedGeneration",
];
const SHOWN: usize = 100;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub name: String,
    /// As it is stored, with its defaults.
    pub spec: Value,
    pub status: Value,
    pub health: Health,
    /// All that descends from it, by title.
    pub children: BTreeMap<String, Child>,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Health {
    #[default]
    Ready,
    /// Paused, or not the operator's.
    LeftAlone,
    Unready {
        why: String,
        /// The reconciler has said that this will not work.
        is_terminal: bool,
    },
}

/// What is wrong with any spec.
#[derive(Clone, PartialEq)]
pub enum Trouble {
    Panic(String),
    Refusal(String),
    Restless(String),
    Exit(String),
    /// Of the object that was deleted to make room.
    Leftovers(Vec<String>),
}

impl Trouble {
    /// Whether a walk cannot go on after it.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Restless(_) | Self::Exit(_) | Self::Leftovers(_))
    }
}

#[derive(Clone, Default)]
pub struct Child {
    pub kind: String,
    pub name: String,
    pub uid: String,
    /// Those that the operator has set.
    pub fields: Value,
    pub intent: Intent,
    /// The author has asked that it stay, or it is a Job that has done its work.
    pub may_linger: bool,
    /// Whether it is a claim or the like, whose data a new one of its name would lack.
    pub holds_data: bool,
    /// A claim of a StatefulSet, which counts only as data.
    pub is_made_by_kubernetes: bool,
}

pub struct Difference {
    pub title: String,
    /// Empty if only one of the two has the child.
    pub pointer: String,
    pub text: String,
    /// The child is made by `create_once`, so the author has asked for this.
    pub is_created_once: bool,
}

/// Where two new objects of one spec differ anyway, such as in a password or a time.
#[derive(Default)]
pub struct Noise {
    places: BTreeSet<(String, String)>,
    kinds_with_random_names: BTreeSet<String>,
}

impl Noise {
    pub fn learn(&mut self, a: &Snapshot, b: &Snapshot) {
        if a.health != Health::Ready || b.health != Health::Ready {
            return;
        }
        for difference in self.differences(a, b) {
            let child = a.children.get(&difference.title);
            match child.filter(|_| difference.pointer.is_empty()) {
                Some(it) if a.count(&it.kind) == b.count(&it.kind) => {
                    self.kinds_with_random_names.insert(it.kind.clone());
                }
                _ if difference.pointer.is_empty() => {}
                _ => drop(self.places.insert((difference.title, difference.pointer))),
            }
        }
        let places = pointer::differences(&a.status, &b.status).into_iter();
        self.places.extend(places.map(|it| (String::new(), it)));
    }

    pub fn covers(&self, title: &str, place: &str) -> bool {
        (self.places.iter()).any(|it| it.0 == title && pointer::is_within(place, &it.1))
    }

    pub fn differences(&self, new: &Snapshot, found: &Snapshot) -> Vec<Difference> {
        let titles = BTreeSet::from_iter(new.children.keys().chain(found.children.keys()));
        let mut differences = Vec::new();
        for title in titles {
            let [ours, theirs] = [new, found].map(|it| it.children.get(title));
            let mut add = |pointer: String, text: String, is_created_once| {
                differences.push(Difference {
                    title: title.clone(),
                    pointer,
                    text: format!("{title} {text}"),
                    is_created_once,
                });
            };
            let is_excused = |it: &Child| {
                it.is_made_by_kubernetes
                    || self.kinds_with_random_names.contains(&it.kind)
                        && new.count(&it.kind) == found.count(&it.kind)
            };
            match (ours, theirs) {
                (Some(it), _) | (_, Some(it)) if is_excused(it) => {}
                (Some(it), None) if it.kind == "Job" && it.may_linger => {}
                (None, Some(it)) if it.may_linger => {}
                (Some(_), None) => add(String::new(), "is missing".to_owned(), false),
                (None, _) => add(String::new(), "is left over".to_owned(), false),
                (Some(ours), Some(theirs)) => {
                    for place in pointer::differences(&ours.fields, &theirs.fields) {
                        let has_run = theirs.kind == "Job" && theirs.intent.once;
                        if !self.covers(title, &place)
                            && !theirs.intent.hands_over(&place)
                            && !has_run
                        {
                            let text = contrast(&theirs.kind, &place, &ours.fields, &theirs.fields);
                            add(place, text, theirs.intent.once);
                        }
                    }
                }
            }
        }
        differences
    }

    pub fn status_differences(&self, new: &Snapshot, found: &Snapshot) -> Vec<String> {
        let mut places = pointer::differences(&new.status, &found.status);
        places.retain(|it| !self.covers("", it));
        let contrast = |it: &String| contrast("", it, &new.status, &found.status);
        places.iter().map(contrast).collect()
    }
}

fn contrast(kind: &str, place: &str, new: &Value, found: &Value) -> String {
    if kind == "Secret" && pointer::is_within(place, "/data") {
        return format!("differs at {place}");
    }
    let [new, found] = [new, found].map(|it| it.pointer(place).map_or("nothing".to_owned(), shown));
    format!("has {found} at {place}, where a new one has {new}")
}

pub fn shown(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

impl Snapshot {
    pub fn is_sound(&self) -> bool {
        self.health == Health::Ready && self.trouble.is_none()
    }

    fn count(&self, kind: &str) -> usize {
        self.children.values().filter(|it| it.kind == kind).count()
    }

    /// Grows with the number of children, of their pods, and of the entries in them.
    pub fn bulk(&self) -> i64 {
        let of_child = |it: &Child| {
            let counts = ["replicas", "parallelism", "completions", "minReplicas"];
            let pods = counts
                .iter()
                .filter_map(|name| it.fields["spec"][name].as_i64());
            pods.fold(it.fields.to_string().len() as i64, |sum, it| {
                sum.saturating_add(it.saturating_mul(100))
            })
        };
        self.children
            .values()
            .map(of_child)
            .fold(0, i64::saturating_add)
    }
}

/// The fields that anybody but Kubernetes has set. A default stays as it was first filled in, so it
/// would differ through no fault of the operator.
pub fn authored_fields(object: &Value, uids: &[&str]) -> Value {
    let managers = list(&object["metadata"]["managedFields"]).iter();
    let managers = managers.filter(|it| {
        it["subresource"].is_null()
            && !["kube-controller-manager", "unknown"].contains(&text(&it["manager"]))
    });
    let mut owned = json!({});
    managers.for_each(|it| json_patch::merge(&mut owned, &it["fieldsV1"]));
    comparable(&within(object, &owned), uids)
}

/// `set` is in the format of `managedFields`.
fn within(value: &Value, set: &Value) -> Value {
    match (
        value,
        set.as_object().filter(|it| it.keys().any(|key| key != ".")),
    ) {
        (Value::Object(fields), Some(set)) => {
            Value::Object(Map::from_iter((fields.iter()).filter_map(|(name, it)| {
                Some((name.clone(), within(it, set.get(&format!("f:{name}"))?)))
            })))
        }
        (Value::Array(items), Some(set)) => {
            let owned = items.iter().filter_map(|item| {
                let (_, set) = set.iter().find(|(key, _)| selects(key, item))?;
                Some(within(item, set))
            });
            owned.collect()
        }
        _ => value.clone(),
    }
}

fn selects(key: &str, item: &Value) -> bool {
    match key
        .split_once(':')
        .map(|(sort, it)| (sort, it.parse::<Value>()))
    {
        Some(("v", Ok(value))) => value == *item,
        Some(("k", Ok(Value::Object(keys)))) => keys.iter().all(|(name, it)| item[name] == *it),
        _ => false,
    }
}

/// Without what is empty, and the uids that a new object would not have.
pub fn comparable(value: &Value, uids: &[&str]) -> Value {
    match value {
        Value::Object(fields) => {
            let is_compared = |name: &str| !UNCOMPARED.contains(&name);
            let fields = fields.iter().filter(|(name, _)| is_compared(name));
            let fields = fields.map(|(name, it)| (name.clone(), comparable(it, uids)));
            Value::Object(
                fields
                    .filter(|(_, it)| *it != json!({}) && *it != json!([]))
                    .collect(),
            )
        }
        Value::Array(items) => items.iter().map(|it| comparable(it, uids)).collect(),
        Value::String(text) => uids
            .iter()
            .fold(text.clone(), |text, uid| text.replace(uid, "UID"))
            .into(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    fn snapshot(children: &[(&str, &str)]) -> Snapshot {
        let children = children.iter().map(|(title, fields)| {
            let child = Child {
                kind: title.split(' ').next().unwrap().to_owned(),
                fields: flow(fields),
                ..Child::default()
            };
            (title.to_string(), child)
        });
        Snapshot {
            children: children.collect(),
            ..Snapshot::default()
        }
    }

    #[test]
    fn only_what_the_operator_set_is_compared() {
        let object = flow(
            r#"{metadata: {labels: {a: id-7, b: x}, managedFields: [
                {manager: op, fieldsV1: {"f:metadata": {"f:labels": {"f:a": {}}}, "f:spec": {
                    "f:args": {}, "f:ports": {'k:{"port":1}': {".": {}, "f:port": {}}}}}},
                {manager: kube-controller-manager, fieldsV1: {"f:metadata": {"f:labels": {"f:b": {}}}}}]},
              spec: {args: [a], clusterIP: x, policy: Always, ports: [{port: 1, protocol: TCP}, {port: 2}]}}"#,
        );
        assert_eq!(
            authored_fields(&object, &["id-7"]),
            flow("{metadata: {labels: {a: UID}}, spec: {args: [a], ports: [{port: 1}]}}")
        );
    }

    #[test]
    fn what_differs_between_new_objects_is_no_difference() {
        let secret = |data| ("Secret s", data);
        let new = snapshot(&[secret("{data: {pass: a, user: u}}"), ("Pod x1", "{}")]);
        let mut noise = Noise::default();
        noise.learn(
            &new,
            &snapshot(&[secret("{data: {pass: b, user: u}}"), ("Pod x2", "{}")]),
        );
        for (found, expected) in [
            (
                vec![secret("{data: {pass: c, user: u}}"), ("Pod x3", "{}")],
                "",
            ),
            (
                vec![secret("{data: {pass: c, user: v}}"), ("Pod x1", "{}")],
                "Secret s differs at /data/user",
            ),
            (
                vec![("Pod x1", "{a: 1}"), ("Pod x3", "{}")],
                "Pod x1 has 1 at /a, where a new one has nothing; Pod x3 is left over; Secret s is missing",
            ),
        ] {
            let found = noise.differences(&new, &snapshot(&found)).into_iter();
            assert_eq!(Vec::from_iter(found.map(|it| it.text)).join("; "), expected);
        }
    }
}
