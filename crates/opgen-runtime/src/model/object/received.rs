//! Reads an object from the API server in one pass over its text.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use opgen_common::stored::{APPLIED_HASH, CREATED_ONCE, MANAGED_BY, OWNER, UNUSED};
use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};
use serde_json::value::{RawValue, to_raw_value};

use super::{AddedBy, Key, Object, Owner, mark::Mark};

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// An object without its `managedFields` and kubectl's copy of it, before it is known which
/// operator is looking.
pub(crate) struct Received {
    object: Object,
    managed_by: Option<Box<str>>,
    /// The `fieldsV1` of each manager that uses server-side apply.
    applied: Vec<(Box<str>, Box<str>)>,
    finalizer_managers: Vec<FinalizerManager>,
}

/// The entry of `managedFields` that owns one finalizer.
struct FinalizerManager {
    finalizer: Box<str>,
    manager: Box<str>,
    /// A tool that creates or restores the object owns its content too.
    owns_only_metadata: bool,
}

impl Object {
    pub fn parse(text: &str, operator: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(|received: Received| received.seen_by(operator))
    }
}

impl Received {
    pub fn seen_by(self, operator: &str) -> Object {
        let (ours, others): (Vec<_>, Vec<_>) = self
            .applied
            .into_iter()
            .partition(|(manager, _)| **manager == *operator);
        let owner = self.object.owner.as_ref();
        let attributed = self.finalizer_managers.into_iter().filter_map(|entry| {
            let is_controller = entry.owns_only_metadata && !entry.manager.starts_with("kubectl");
            if *entry.manager == *operator {
                Some((entry.finalizer, AddedBy::ThisOperator))
            } else {
                is_controller.then_some((entry.finalizer, AddedBy::AnotherController))
            }
        });
        Object {
            cleanup_finalizers: attributed.collect(),
            has_former_writer: self.object.has_former_writer
                || others
                    .iter()
                    .any(|(_, fields)| has_our_marks(fields, owner)),
            labelled: self.managed_by.as_deref() == Some(operator),
            owned_fields: ours.into_iter().next().map(|(_, fields)| (*fields).into()),
            ..self.object
        }
    }

    fn new(map: Map) -> serde_json::Result<Self> {
        let metadata = *map.metadata.unwrap_or_default();
        let mut fields = map.fields;
        let mut kept = metadata.fields;
        let text = |fields: &Fields, name: &str| read::<Box<str>>(fields, name);
        let labels: Fields = read(&kept, "labels").unwrap_or_default();
        let mut annotations: Fields = read(&kept, "annotations").unwrap_or_default();
        let trimmed;
        if annotations.remove(LAST_APPLIED).is_some() {
            trimmed = to_raw_value(&annotations)?;
            kept.insert("annotations".into(), &trimmed);
        }
        let kept_text = to_raw_value(&kept)?;
        fields.insert("metadata".into(), &kept_text);

        let [namespace, name, uid, version] = ["namespace", "name", "uid", "resourceVersion"]
            .map(|field| text(&kept, field).unwrap_or_default());
        let owners: Vec<Reference> = read(&kept, "ownerReferences").unwrap_or_default();
        let key = Key::new(&namespace, &name);
        let marked = || Mark::owner(&text(&annotations, OWNER)?, &key);
        let owner = owners
            .into_iter()
            .find_map(Reference::into_controller)
            .or_else(marked);
        let managers = metadata
            .managers
            .iter()
            .filter(|entry| entry.subresource.is_empty());
        let finalizers: Vec<Box<str>> = read(&kept, "finalizers").unwrap_or_default();
        let cleanups = finalizers.iter().filter(|name| name.ends_with("/cleanup"));
        let finalizer_managers =
            cleanups.filter_map(|name| managers.clone().find_map(|entry| entry.owning(name)));
        let finalizer_managers = finalizer_managers.collect();
        let applied = managers.clone().filter(|entry| entry.operation == "Apply");
        let mut updated = managers
            .filter(|entry| entry.operation != "Apply")
            .filter_map(|entry| entry.fields_v1);
        let json = serde_json::to_string(&fields)?;
        let label_text = kept.get("labels").map_or("", |labels| labels.get());
        let labels_at = json.find(label_text).unwrap_or_default();
        Ok(Self {
            managed_by: text(&labels, MANAGED_BY),
            finalizer_managers,
            applied: applied
                .filter_map(|entry| Some(((*entry.manager).into(), entry.fields_v1?.get().into())))
                .collect(),
            object: Object {
                key,
                uid: uid.into(),
                resource_version: version,
                deleting: text(&kept, "deletionTimestamp").is_some(),
                has_former_writer: updated
                    .any(|fields| has_our_marks(fields.get(), owner.as_ref())),
                owner,
                applied_hash: text(&annotations, APPLIED_HASH),
                is_created_once: text(&annotations, CREATED_ONCE).as_deref() == Some("true"),
                is_unused: labels.contains_key(UNUSED),
                cleanup_finalizers: Box::default(),
                labelled: false,
                owned_fields: None,
                json: json.as_str().into(),
                labels: labels_at as u32..(labels_at + label_text.len()) as u32,
            },
        })
    }
}

/// Whether a `fieldsV1` has the hash annotation or the reference to `owner`.
fn has_our_marks(fields: &str, owner: Option<&Owner>) -> bool {
    fields.contains(APPLIED_HASH) || owner.is_some_and(|owner| fields.contains(&*owner.uid))
}

type Fields<'a> = BTreeMap<Name<'a>, &'a RawValue>;

/// Borrowed from the text, unless it has escapes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> From<&'a str> for Name<'a> {
    fn from(name: &'a str) -> Self {
        Self(name.into())
    }
}

impl std::borrow::Borrow<str> for Name<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

fn read<'a, T: Deserialize<'a>>(fields: &Fields<'a>, name: &str) -> Option<T> {
    serde_json::from_str(fields.get(name)?.get()).ok()
}

/// An object or its metadata: the fields that are read here, and the others as text.
#[derive(Default)]
struct Map<'a> {
    fields: Fields<'a>,
    metadata: Option<Box<Map<'a>>>,
    managers: Vec<Manager<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Object,
    Metadata,
}

impl<'de> Visitor<'de> for Level {
    type Value = Map<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Map<'de>, A::Error> {
        let mut map = Map::default();
        while let Some(name) = entries.next_key::<Name>()? {
            match (self, &*name.0) {
                (Self::Object, "metadata") => {
                    map.metadata = Some(entries.next_value_seed(Self::Metadata)?.into());
                }
                (Self::Metadata, "managedFields") => {
                    map.managers = entries.next_value::<Option<_>>()?.unwrap_or_default();
                }
                _ => drop(map.fields.insert(name, entries.next_value()?)),
            }
        }
        Ok(map)
    }
}

impl<'de> serde::de::DeserializeSeed<'de> for Level {
    type Value = Map<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Map<'de>, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Deserialize<'de> for Received {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let map = deserializer.deserialize_map(Level::Object)?;
        Self::new(map).map_err(D::Error::custom)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager<'a> {
    #[serde(borrow)]
    manager: Cow<'a, str>,
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow)]
    subresource: Cow<'a, str>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

impl Manager<'_> {
    fn owning(&self, finalizer: &str) -> Option<FinalizerManager> {
        let fields = self.fields_v1?.get();
        fields
            .contains(&format!(r#""v:\"{finalizer}\"""#))
            .then(|| {
                let parts: Fields = serde_json::from_str(fields).unwrap_or_default();
                FinalizerManager {
                    finalizer: finalizer.into(),
                    manager: (*self.manager).into(),
                    owns_only_metadata: parts.len() == 1,
                }
            })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    api_version: Box<str>,
    kind: Box<str>,
    name: Box<str>,
    uid: Box<str>,
    controller: Option<bool>,
}

impl Reference {
    fn into_controller(self) -> Option<Owner> {
        let group = self.api_version.split_once('/');
        (self.controller == Some(true)).then(|| Owner {
            group: group.map_or("", |(group, _)| group).into(),
            kind: self.kind,
            name: self.name,
            uid: self.uid.into(),
            marked_namespace: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::tests::{controller_reference, named, object};

    #[test]
    fn managed_fields_and_kubectls_copy_are_dropped_and_the_rest_is_kept() {
        let annotations = json!({super::LAST_APPLIED: "{}", "a\"b": "c"});
        let metadata = json!({"name": "a", "annotations": annotations, "managedFields": [{}]});
        let spec = json!({"metadata": {"managedFields": 1}, "é\n": 1.5});
        let kept = json!({"name": "a", "annotations": {"a\"b": "c"}});
        assert_eq!(
            object(json!({"metadata": metadata, "spec": spec})).value(),
            json!({"metadata": kept, "spec": spec})
        );
    }

    #[test]
    fn only_this_operators_apply_counts_as_its_fields() {
        for (manager, operation, subresource, expected) in [
            ("shop", "Apply", "", Some(r#"{"f:a":{}}"#)),
            ("shop", "Update", "", None),
            ("shop", "Apply", "status", None),
            ("kubectl", "Apply", "", None),
        ] {
            let entry = json!({
                "manager": manager,
                "operation": operation,
                "subresource": subresource,
                "fieldsV1": {"f:a": {}},
            });
            let object = named("a", json!({"managedFields": [entry]}));
            assert_eq!(
                object
                    .owned_fields
                    .as_ref()
                    .map(|fields| fields.get())
                    .as_deref(),
                expected,
                "{entry}"
            );
        }
    }

    #[test]
    fn the_owner_is_the_controller_among_the_references() {
        let other = json!({"apiVersion": "v1", "kind": "Pod", "name": "other", "uid": "1"});
        let controller = controller_reference("apps/v1", "Deployment", "web", "2");
        let child = named("a", json!({"ownerReferences": [other, controller]}));
        let owner = child.owner.as_ref().unwrap();
        assert_eq!(
            [&*owner.group, &owner.kind, &owner.name, &owner.uid],
            ["apps", "Deployment", "web", "2"]
        );
        assert!(
            named("a", json!({"ownerReferences": [other]}))
                .owner
                .is_none()
        );
    }
}
