//! What a settled object has come to, and how two of those differ.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use opgen_common::stored;
use serde_json::{Map, Value, json};

use super::draw::pointer;
use crate::cluster::verify::{comparison::order_like, inventory, transcript::Intent};

/// What is said of a child that a new object of the same spec does not have.
pub const LEFT_OVER: &str = "is left over";
/// These keys are not compared, as they depend on the owner's uid or on its history.
const UNCOMPARED: [&str; 6] = [
    stored::APPLIED_HASH,
    stored::CREATED_ONCE,
    stored::OWNER,
    "ownerReferences",
    "lastTransitionTime",
    "observedGeneration",
];
const SHOWN: usize = 100;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub name: String,
    /// Its spec, or whatever fields it has in place of one, as they are stored with their defaults.
    pub content: Value,
    pub has_finalizer: bool,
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
    /// The object is paused, or is not this operator's.
    LeftAlone,
    Unready {
        why: String,
        /// The reconciler has said that this will not work.
        is_terminal: bool,
    },
}

/// What must not happen, whatever the spec says.
#[derive(Clone, PartialEq)]
pub enum Trouble {
    Panic(String),
    Refusal(String),
    EndlessChange(String),
    Exit(String),
    /// These stayed behind when the object was deleted in order to create it again.
    Leftovers(Vec<String>),
}

impl Trouble {
    /// Whether a walk cannot go on after it.
    pub fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::EndlessChange(_) | Self::Exit(_) | Self::Leftovers(_)
        )
    }
}

#[derive(Clone, Default)]
pub struct Child {
    pub kind: String,
    pub name: String,
    pub uid: String,
    /// The fields that the operator has set.
    pub fields: Value,
    pub intent: Intent,
    /// The author has asked that it stay, or it is a Job that has done its work.
    pub may_linger: bool,
    /// Whether it is a claim or the like, whose data a new one of its name would lack.
    pub holds_data: bool,
    /// Whether it is a claim of a StatefulSet. Only the loss of such a claim matters, and not its fields.
    pub is_made_by_kubernetes: bool,
}

pub struct Difference {
    pub title: String,
    /// The field that differs. It is `None` if only one of the two snapshots has the child.
    pub pointer: Option<String>,
    pub text: String,
    /// The child is made by `create_once`, so the author has asked for this.
    pub is_created_once: bool,
}

/// Where two new objects of one spec differ anyway, such as in a password or a time.
#[derive(Default)]
pub struct Noise {
    /// The pointers of such fields in each child, by the child's title.
    in_children: BTreeMap<String, BTreeSet<String>>,
    /// The pointers of such fields in the object's own status.
    in_status: BTreeSet<String>,
    kinds_with_random_names: BTreeSet<String>,
    /// Whether named entries of a list may come in any order, as in a program that is not known to fix one.
    pub ignores_order: bool,
}

impl Noise {
    pub fn learn(&mut self, a: &Snapshot, b: &Snapshot) {
        if a.health != Health::Ready || b.health != Health::Ready {
            return;
        }
        for difference in self.differences(a, b) {
            if let Some(pointer) = difference.pointer {
                self.in_children
                    .entry(difference.title)
                    .or_default()
                    .insert(pointer);
            } else if let Some(child) = a.children.get(&difference.title)
                && a.count(&child.kind) == b.count(&child.kind)
            {
                self.kinds_with_random_names.insert(child.kind.clone());
            }
        }
        self.in_status
            .extend(pointer::differences(&a.status, &b.status));
    }

    pub fn covers(&self, title: &str, place: &str) -> bool {
        self.in_children
            .get(title)
            .is_some_and(|noisy| is_within_any(place, noisy))
    }

    pub fn differences(&self, new: &Snapshot, found: &Snapshot) -> Vec<Difference> {
        let titles = BTreeSet::from_iter(new.children.keys().chain(found.children.keys()));
        let mut differences = Vec::new();
        for title in titles {
            let [ours, theirs] = [new, found].map(|snapshot| snapshot.children.get(title));
            let mut add = |pointer: Option<String>, text: String, is_created_once| {
                differences.push(Difference {
                    title: title.clone(),
                    pointer,
                    text: format!("{title} {text}"),
                    is_created_once,
                });
            };
            let is_excused = |child: &Child| {
                child.is_made_by_kubernetes
                    || self.kinds_with_random_names.contains(&child.kind)
                        && new.count(&child.kind) == found.count(&child.kind)
            };
            match (ours, theirs) {
                (Some(child), _) | (_, Some(child)) if is_excused(child) => {}
                (Some(child), None) if child.kind == "Job" && child.may_linger => {}
                (None, Some(child)) if child.may_linger => {}
                (Some(_), None) => add(None, "is missing".to_owned(), false),
                (None, _) => add(None, LEFT_OVER.to_owned(), false),
                (Some(ours), Some(theirs)) => {
                    let mut theirs = Cow::Borrowed(theirs);
                    if self.ignores_order {
                        order_like(&ours.fields, &mut theirs.to_mut().fields);
                    }
                    for place in pointer::differences(&ours.fields, &theirs.fields) {
                        let has_run = theirs.kind == "Job" && theirs.intent.once;
                        if !self.covers(title, &place)
                            && !theirs.intent.hands_over(&place)
                            && !has_run
                        {
                            let text = theirs.contrast_with(ours, &place);
                            add(Some(place), text, theirs.intent.once);
                        }
                    }
                }
            }
        }
        differences
    }

    pub fn status_differences(&self, new: &Snapshot, found: &Snapshot) -> Vec<String> {
        let mut places = pointer::differences(&new.status, &found.status);
        places.retain(|place| !is_within_any(place, &self.in_status));
        let contrast = |place: &String| contrast(place, &new.status, &found.status);
        places.iter().map(contrast).collect()
    }
}

impl Child {
    /// Says how this differs from the child of a new object, without showing the data of a Secret.
    fn contrast_with(&self, new: &Self, place: &str) -> String {
        if self.kind == "Secret" && pointer::is_within(place, "/data") {
            return format!("differs at {place}");
        }
        contrast(place, &new.fields, &self.fields)
    }
}

fn is_within_any(place: &str, ancestors: &BTreeSet<String>) -> bool {
    ancestors
        .iter()
        .any(|ancestor| pointer::is_within(place, ancestor))
}

fn contrast(place: &str, new: &Value, found: &Value) -> String {
    let [new, found] =
        [new, found].map(|value| value.pointer(place).map_or("nothing".to_owned(), shown));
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

    /// Whether it has something that an edit could destroy.
    pub fn holds_data(&self) -> bool {
        self.children
            .values()
            .any(|child| child.holds_data || child.kind == "Secret")
    }

    /// Whether the operator has made or said anything that can be compared.
    pub fn has_result(&self) -> bool {
        !self.children.is_empty()
            || self
                .status
                .as_object()
                .is_some_and(|status| !status.is_empty())
    }

    fn count(&self, kind: &str) -> usize {
        self.children
            .values()
            .filter(|child| child.kind == kind)
            .count()
    }

    /// Returns a size that grows with the number of children, of their pods, and of the entries in them.
    pub fn bulk(&self) -> i64 {
        let of_child = |child: &Child| {
            let counts = ["replicas", "parallelism", "completions", "minReplicas"];
            let pods = counts
                .iter()
                .filter_map(|name| child.fields["spec"][name].as_i64());
            pods.fold(child.fields.to_string().len() as i64, |sum, count| {
                sum.saturating_add(count.saturating_mul(100))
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
    let managers = inventory::authors_of(object);
    let mut owned = json!({});
    managers.for_each(|manager| json_patch::merge(&mut owned, &manager["fieldsV1"]));
    comparable(&within(object, &owned), uids)
}

/// Returns the part of `value` that `set` names. `set` is in the format of `managedFields`.
fn within(value: &Value, set: &Value) -> Value {
    match (
        value,
        set.as_object()
            .filter(|fields| fields.keys().any(|key| key != ".")),
    ) {
        (Value::Object(fields), Some(set)) => {
            Value::Object(Map::from_iter(fields.iter().filter_map(|(name, field)| {
                Some((name.clone(), within(field, set.get(&format!("f:{name}"))?)))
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
        .map(|(sort, content)| (sort, content.parse::<Value>()))
    {
        Some(("v", Ok(value))) => value == *item,
        Some(("k", Ok(Value::Object(keys)))) => {
            keys.iter().all(|(name, value)| item[name] == *value)
        }
        _ => false,
    }
}

/// Returns `value` without its empty parts, and with a placeholder for each of `uids`, as a new object
/// would have others.
pub fn comparable(value: &Value, uids: &[&str]) -> Value {
    match value {
        Value::Object(fields) => {
            let is_compared = |name: &str| !UNCOMPARED.contains(&name);
            let fields = fields.iter().filter(|(name, _)| is_compared(name));
            let fields = fields.map(|(name, field)| (name.clone(), comparable(field, uids)));
            Value::Object(
                fields
                    .filter(|(_, field)| *field != json!({}) && *field != json!([]))
                    .collect(),
            )
        }
        Value::Array(items) => items.iter().map(|item| comparable(item, uids)).collect(),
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
            assert_eq!(
                Vec::from_iter(found.map(|difference| difference.text)).join("; "),
                expected
            );
        }
    }
}
