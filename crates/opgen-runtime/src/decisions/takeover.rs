//! Moves fields between a child's managers. An apply drops exactly those that this operator owns
//! and no longer sets, so owning a field is how it is made to go.

use kube::core::Status;
use opgen_common::{
    json::{list, same},
    stored::{APPLIED_HASH, MANAGED_BY},
};
use serde_json::{Value, json};

use super::{
    field_set::{all_of, extract, reaches, unite},
    lasting_fields::is_lasting,
};
use crate::model::kind::Kind;

const HASH: [&str; 3] = ["metadata", "annotations", APPLIED_HASH];
const LABEL: [&str; 3] = ["metadata", "labels", MANAGED_BY];

/// The `managedFields` of one child. Each edit returns whether it changed them.
pub(crate) struct Managers<'a> {
    kind: &'a Kind,
    body: &'a Value,
    live: Value,
    /// This operator's apply.
    ours: Value,
    /// Those who wrote the child before: whoever owns our owner reference or our hash.
    former: Vec<Value>,
    others: Vec<Value>,
}

impl<'a> Managers<'a> {
    pub fn new(operator: &str, kind: &'a Kind, body: &'a Value, mut live: Value) -> Self {
        let mut entries = list(&live["metadata"]["managedFields"].take()).to_vec();
        let is_main = |entry: &Value| entry["subresource"].as_str().is_none_or(str::is_empty);
        let is_ours = |entry: &Value| is_main(entry) && entry["manager"] == operator;
        let applied = entries
            .iter()
            .position(|entry| is_ours(entry) && entry["operation"] == "Apply");
        let ours = applied.map(|index| entries.remove(index));

        let has_reference = |entry: &Value| {
            let references = entry["fieldsV1"]["f:metadata"]["f:ownerReferences"].as_object();
            references.is_some_and(|all| all.keys().any(|key| is_our_reference(key, body)))
        };
        // A restored child got its owner reference from us, and an earlier apply may have taken
        // the hash. The label is then all that shows who made it.
        let was_orphan = entries
            .iter()
            .any(|entry| is_ours(entry) && has_reference(entry));
        let (former, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
            let has = |path: [&str; 3]| reaches(&entry["fieldsV1"], &path);
            is_main(entry) && (has_reference(entry) || has(HASH) || was_orphan && has(LABEL))
        });
        let version = former
            .first()
            .map_or(&body["apiVersion"], |entry| &entry["apiVersion"]);
        let none = || json!({"manager": operator, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1"});
        Self {
            ours: ours.unwrap_or_else(none),
            kind,
            body,
            live,
            former,
            others,
        }
    }

    /// The merge patch that stores them.
    pub fn patch(&self) -> Value {
        let all = [&self.ours]
            .into_iter()
            .chain(&self.former)
            .chain(&self.others);
        let entries = Vec::from_iter(all.filter(|entry| !entry["fieldsV1"].is_null()));
        json!({"metadata": {"managedFields": entries}})
    }

    /// Makes the former writers' fields ours, but for those that must last and those that show who
    /// they are. Fields recorded in another API version may have other names, and stay theirs.
    pub fn take_over(&mut self) -> bool {
        let before = self.ours.clone();
        let kind = self.kind;
        let stays = |path: &[&str], wanted: &Value| {
            is_lasting(kind, path) && wanted.is_null()
                || [&HASH[..], &LABEL, &["metadata", "ownerReferences"]].contains(&path)
        };
        for former in &mut self.former {
            if former["apiVersion"] == self.ours["apiVersion"] {
                let mut taken = former["fieldsV1"].take();
                former["fieldsV1"] = extract(&mut taken, self.body, &stays);
                unite(&mut self.ours["fieldsV1"], &taken);
            }
        }
        self.ours["fieldsV1"] != before["fieldsV1"]
    }

    /// Returns to a former writer what the server will not let go, of the fields that we do not set.
    pub fn give_back(&mut self, refusal: &Status) -> bool {
        let refused = refused_paths(refusal);
        let is_refused = |path: &[&str], wanted: &Value| {
            let names = path
                .iter()
                .filter(|step| !step.starts_with("k:") && !step.starts_with("v:"));
            let path = names.copied().collect::<Vec<_>>().join(".");
            wanted.is_null()
                && refused
                    .iter()
                    .any(|refused| lies_in(&path, refused) || lies_in(refused, &path))
        };
        let mut former = self.former.iter_mut();
        let Some(former) = former.find(|entry| entry["apiVersion"] == self.ours["apiVersion"])
        else {
            return false;
        };
        let returned = extract(&mut self.ours["fieldsV1"], self.body, &is_refused);
        unite(&mut former["fieldsV1"], &returned);
        !returned.is_null()
    }

    /// From now on they count as third parties, whose fields stay.
    pub fn retire_former_writers(&mut self) -> bool {
        let is_mark = |path: &[&str], _: &Value| match path {
            ["metadata", "ownerReferences", key] => is_our_reference(key, self.body),
            _ => path == HASH || path == LABEL,
        };
        for former in &mut self.former {
            extract(&mut former["fieldsV1"], self.body, &is_mark);
        }
        !self.former.is_empty()
    }

    /// Whether [`claim_defaults`](Self::claim_defaults) is worth the read that it needs.
    pub fn may_be_about_defaults(refusal: &Status, body: &Value, live: &Value) -> bool {
        !leftovers(refusal, body, live).is_empty()
    }

    /// Makes ours the fields that the server filled in for a type which we are changing.
    pub fn claim_defaults(&mut self, refusal: &Status) -> bool {
        let mut has_claimed = false;
        for (path, value) in leftovers(refusal, self.body, &self.live) {
            let path = Vec::from_iter(path.iter().map(String::as_str));
            let mut owners = self.former.iter().chain(&self.others);
            if !owners.any(|entry| reaches(&entry["fieldsV1"], &path))
                && !is_lasting(self.kind, &path)
            {
                unite(&mut self.ours["fieldsV1"], &all_of(&path, value));
                has_claimed = true;
            }
        }
        has_claimed
    }
}

fn is_our_reference(key: &str, body: &Value) -> bool {
    let uid = body["metadata"]["ownerReferences"][0]["uid"].as_str();
    uid.is_some_and(|uid| key.contains(uid))
}

/// With dots between the names, and without the indexes of lists. Empty for the whole object.
fn refused_paths(refusal: &Status) -> Vec<String> {
    let causes = refusal.details.iter().flat_map(|details| &details.causes);
    let path = |field: &str| {
        let steps = field.split(['.', '[', ']']);
        let names = steps
            .filter(|step| *step != "<nil>" && !step.bytes().all(|byte| byte.is_ascii_digit()));
        names.collect::<Vec<_>>().join(".")
    };
    causes.map(|cause| path(&cause.field)).collect()
}

fn lies_in(path: &str, outer: &str) -> bool {
    let rest = path.strip_prefix(outer);
    outer.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The fields that `live` has and `body` lacks, where the refusal names them or their parent, and
/// `body` changes a plain value beside them, such as `type`.
fn leftovers<'a>(refusal: &Status, body: &Value, live: &'a Value) -> Vec<(Vec<String>, &'a Value)> {
    let mut found = Vec::new();
    for refused in refused_paths(refusal) {
        let mut parent = Vec::from_iter(refused.split('.'));
        let is_set = parent
            .iter()
            .try_fold(body, |node, name| node.get(name))
            .is_some();
        let named = parent.pop_if(|_| !is_set);
        let wanted = parent
            .iter()
            .fold(body, |node, name| &node[name])
            .as_object();
        let stored = parent
            .iter()
            .fold(live, |node, name| &node[name])
            .as_object();
        let (Some(wanted), Some(stored)) = (wanted, stored) else {
            continue;
        };
        let changes = |(name, value): (&String, &Value)| {
            (value.is_string() || value.is_boolean())
                && stored.get(name).is_none_or(|stored| !same(stored, value))
        };
        if !wanted.iter().any(changes) {
            continue;
        }
        for (name, value) in stored {
            if !wanted.contains_key(name) && named.is_none_or(|named| named == name) {
                let path = parent.iter().copied().chain([name.as_str()]);
                found.push((path.map(str::to_owned).collect(), value));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests;
