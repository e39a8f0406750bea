//! Tells a change of the author's from one that an admission webhook made when the child was created.
//!
//! Say a webhook has stored a Job's image `app` as `mirror/app`, and the author now adds a label. An apply
//! that sent `app` again would be refused as a change to the immutable template, and replacing the Job would
//! run it again for nothing. A Deployment would restart its pods.
//!
//! The child's hash shows what was last applied. The Job differs from the new body in two parts, its labels
//! and its template. With the stored labels and the author's template, the body has that hash. So the author
//! has changed only the labels, and the template can be sent as it is stored.

use opgen_common::{
    json::same,
    stored::{APPLIED_HASH, CREATED_ONCE},
};
use serde_json::{Value, json};

use super::{
    desired::hash_of,
    field_path::part_covered,
    managed_fields::{first_lost, owned_fields},
};
use crate::model::object::Object;

/// Each one doubles the hashes to try.
const MOST_DIFFERING_PARTS: usize = 10;
/// The search runs on a thread that other reconciles share, so a large child gets fewer tries.
const MOST_BYTES_HASHED: usize = 8 << 20;

/// A field of the object or of one of its maps, such as `spec.template` or `metadata.labels`.
type Part<'a> = Vec<&'a str>;

/// `body`, with the stored value of each part that neither the author nor another manager has changed.
/// `None` if there is no such part, or the hash cannot tell.
pub(crate) fn with_rewritten_parts(body: &Value, live: &Object) -> Option<Value> {
    // A takeover that was cut short leaves us owning fields that are meant to go.
    let last_hash = live
        .applied_hash
        .as_deref()
        .filter(|_| !live.has_former_writer)?;
    let whole = live.value();
    let owned = owned_fields(live);
    let wanted = without_hash(body.clone());
    let mut stored = without_hash(part_covered(&whole, &owned));
    restore_empty_values(&mut stored, &wanted);
    let differing = differing_parts(&wanted, &stored);
    if differing.len() > MOST_DIFFERING_PARTS {
        return None;
    }
    let tries = MOST_BYTES_HASHED / wanted.to_string().len();
    // The usual case comes first: the author has changed all that differs.
    let changed_by_author = subsets(&differing)
        .rev()
        .take(tries)
        .find(|changed| hash_of(&mut with_parts(&wanted, changed, &stored)) == last_hash)?;

    let is_rewritten = |part: &&Part| {
        // What somebody else has changed is drift, and has to be repaired.
        let is_ours = || {
            let alone = with_parts(&json!({}), &[part], &wanted);
            first_lost(&alone, &owned, &whole).is_none()
        };
        !changed_by_author.contains(part)
            && !value_of(part, &wanted).is_null()
            && part[0] != "metadata"
            && is_ours()
    };
    let rewritten = Vec::from_iter(differing.iter().filter(is_rewritten));
    (!rewritten.is_empty()).then(|| with_parts(body, &rewritten, &stored))
}

fn without_hash(mut object: Value) -> Value {
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove(APPLIED_HASH);
        annotations.remove(CREATED_ONCE);
    }
    object
}

/// The server does not store an empty value, such as that of a variable, but we have to go on owning it.
fn restore_empty_values(stored: &mut Value, wanted: &Value) {
    match (stored, wanted) {
        (Value::Object(stored), Value::Object(wanted)) => {
            for (name, wanted) in wanted {
                if let Some(stored) = stored.get_mut(name) {
                    restore_empty_values(stored, wanted);
                } else if [json!(""), json!([]), json!({}), json!(0), json!(false)].contains(wanted)
                {
                    stored.insert(name.clone(), wanted.clone());
                }
            }
        }
        (Value::Array(stored), Value::Array(wanted)) => {
            for (stored, wanted) in stored.iter_mut().zip(wanted) {
                if stored["name"] == wanted["name"] {
                    restore_empty_values(stored, wanted);
                }
            }
        }
        _ => {}
    }
}

fn differing_parts<'a>(wanted: &'a Value, stored: &'a Value) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    for (name, value) in [wanted, stored]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
    {
        match value.as_object() {
            Some(fields) => parts.extend(fields.keys().map(|field| vec![&**name, &**field])),
            None => parts.push(vec![name]),
        }
    }
    parts.sort();
    parts.dedup();
    // Nobody owns the fields that identify the object.
    parts.retain(|part| {
        !matches!(
            part[..],
            ["apiVersion" | "kind"] | ["metadata", "name" | "namespace"]
        ) && !same(value_of(part, wanted), value_of(part, stored))
    });
    parts
}

fn subsets<T>(all: &[T]) -> impl DoubleEndedIterator<Item = Vec<&T>> {
    (0..1_usize << all.len()).map(move |bits| {
        let chosen = all.iter().enumerate();
        let chosen = chosen.filter(|(index, _)| bits >> index & 1 == 1);
        chosen.map(|(_, one)| one).collect()
    })
}

fn value_of<'v>(part: &Part, object: &'v Value) -> &'v Value {
    part.iter().fold(object, |value, name| &value[name])
}

/// `object`, with each of `parts` as `source` has it.
fn with_parts(object: &Value, parts: &[&Part], source: &Value) -> Value {
    let mut object = object.clone();
    for part in parts {
        // Merging null first removes the old value, which would otherwise be merged with the new one.
        for value in [&Value::Null, value_of(part, source)] {
            let wrap = |inner, name: &&str| json!({*name: inner});
            json_patch::merge(&mut object, &part.iter().rev().fold(value.clone(), wrap));
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{decisions::field_set::all_of, tests::object};

    fn body(label: &str, image: &str, replicas: u8) -> Value {
        let metadata = json!({"name": "a", "labels": {"team": label}, "annotations": {}});
        let template = json!({"image": image, "empty": "", "command": "run"});
        let mut body =
            json!({"metadata": metadata, "spec": {"replicas": replicas, "template": template}});
        body["metadata"]["annotations"][APPLIED_HASH] = hash_of(&mut body).into();
        body
    }

    /// As the server has stored it, after a webhook. Another manager has taken the field `lost`.
    fn live(lost: &str) -> Object {
        let mut stored = body("red", "app", 1);
        let mut owned = all_of(&[], &stored);
        let template = owned["f:spec"]["f:template"].as_object_mut().unwrap();
        template.remove(lost);
        stored["spec"]["template"] = json!({"image": "mirror/app", "command": "run", "default": 1});
        stored["metadata"]["managedFields"] =
            json!([{"manager": "shop", "operation": "Apply", "fieldsV1": owned}]);
        Object::clone(&object(stored))
    }

    #[test]
    fn a_part_that_the_author_has_not_changed_is_sent_as_it_is_stored() {
        for wanted in [body("blue", "app", 1), body("blue", "app", 2)] {
            let mut expected = wanted.clone();
            expected["spec"]["template"]["image"] = "mirror/app".into();
            assert_eq!(with_rewritten_parts(&wanted, &live("")), Some(expected));
        }
    }

    #[test]
    fn a_part_that_the_author_or_another_manager_has_changed_is_sent_as_it_is_given() {
        let changed = body("red", "other", 1);
        assert_eq!(with_rewritten_parts(&changed, &live("")), None);
        let unchanged = body("red", "app", 1);
        assert_eq!(with_rewritten_parts(&unchanged, &live("f:command")), None);
    }
}
