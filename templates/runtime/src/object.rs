//! An object as the caches keep it: the few fields that the engine needs, and the rest as text.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

/// Marks the children of an operator, whose name is its value. Child caches select on it.
pub(crate) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Marks the operator's own objects, which its webhooks on built-in kinds skip.
pub(crate) const OPERATOR_NAME: &str = "app.kubernetes.io/name";
/// Holds a hash of what was last applied to a child.
pub(crate) const APPLIED_HASH: &str = "opgen/applied-hash";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Namespace and name. The namespace of a cluster-scoped object is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => formatter.write_str(&self.name),
            namespace => write!(formatter, "{namespace}/{}", self.name),
        }
    }
}

/// The controlling owner of an object.
#[derive(Debug)]
pub(crate) struct Owner {
    pub group: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Arc<str>,
}

/// Holding text means that no object can fail to enter a cache: decoding into the author's type
/// happens in that object's own reconcile.
pub(crate) struct Object {
    pub key: Key,
    pub uid: Arc<str>,
    pub resource_version: Box<str>,
    pub deleting: bool,
    pub owner: Option<Owner>,
    /// Whether it carries this operator's label.
    pub labelled: bool,
    pub applied_hash: Option<Box<str>>,
    /// The `fieldsV1` that this operator owns through server-side apply.
    pub owned_fields: Option<Box<str>>,
    json: Box<str>,
}

impl Object {
    /// Parses what the API server sent, dropping other managers' fields and kubectl's copy.
    pub fn parse(text: &str, operator: &str) -> serde_json::Result<Self> {
        let mut fields: RawFields = serde_json::from_str(text)?;
        let raw_metadata = fields.get("metadata").map_or("{}", |raw| raw.get());
        let mut metadata: Metadata = serde_json::from_str(raw_metadata)?;

        let mut kept: RawFields = serde_json::from_str(raw_metadata)?;
        kept.remove("managedFields");
        let annotations;
        if metadata.annotations.remove(LAST_APPLIED).is_some() {
            annotations = to_raw_value(&metadata.annotations)?;
            kept.insert("annotations".into(), &annotations);
        }
        let kept = to_raw_value(&kept)?;
        fields.insert("metadata".into(), &kept);

        let text_of = |map: &RawFields, key: &str| -> Option<Box<str>> {
            serde_json::from_str(map.get(key)?.get()).ok()
        };
        let mut owners = metadata.owner_references.into_iter();
        let mut managers = metadata.managed_fields.into_iter();
        Ok(Self {
            key: Key::new(&metadata.namespace, &metadata.name),
            uid: metadata.uid.into(),
            resource_version: metadata.resource_version.into(),
            deleting: metadata.deletion_timestamp.is_some(),
            owner: owners
                .find(|owner| owner.controller == Some(true))
                .map(Owner::from),
            labelled: text_of(&metadata.labels, MANAGED_BY).as_deref() == Some(operator),
            applied_hash: text_of(&metadata.annotations, APPLIED_HASH),
            owned_fields: managers
                .find(|entry| entry.is_apply_by(operator))
                .and_then(|entry| Some(entry.fields_v1?.get().into())),
            json: serde_json::to_string(&fields)?.as_str().into(),
        })
    }

    pub fn decode<K: DeserializeOwned>(&self) -> serde_json::Result<K> {
        serde_json::from_str(&self.json)
    }

    /// Null only for JSON nested more deeply than serde_json reads.
    pub fn value(&self) -> Value {
        self.decode().unwrap_or_default()
    }

    /// Orders the versions of one resource. Zero on a server whose versions are not numbers.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub fn is_owned_by(&self, owner: &Object) -> bool {
        self.owner.as_ref().is_some_and(|its| its.uid == owner.uid)
    }
}

impl From<OwnerReference> for Owner {
    fn from(reference: OwnerReference) -> Self {
        let group = reference.api_version.split_once('/');
        Self {
            group: group.map_or("", |(group, _)| group).into(),
            kind: reference.kind.into(),
            name: reference.name.into(),
            uid: reference.uid.into(),
        }
    }
}

type RawFields<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    name: String,
    namespace: String,
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<String>,
    owner_references: Vec<OwnerReference>,
    #[serde(borrow)]
    labels: RawFields<'a>,
    #[serde(borrow)]
    annotations: RawFields<'a>,
    #[serde(borrow)]
    managed_fields: Vec<ManagedFields<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedFields<'a> {
    manager: String,
    operation: String,
    subresource: String,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

impl ManagedFields<'_> {
    fn is_apply_by(&self, manager: &str) -> bool {
        self.manager == manager && self.operation == "Apply" && self.subresource.is_empty()
    }
}
