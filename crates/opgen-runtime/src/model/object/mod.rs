//! An object as the caches keep it: the few fields that the engine needs, and the rest as text.

mod field_path;
pub(crate) mod mark;
pub(crate) mod received;
pub(crate) mod text;

use std::{collections::BTreeMap, fmt, ops::Range, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use self::text::{Packer, Text};
use super::{
    error::{Class, Error, INVALID_OBJECT, Result},
    kind::{Kind, KubeObject},
};

/// Namespace and name. The namespace of a cluster-scoped object is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Key {
    /// Its namespace, unless the object is cluster-scoped.
    pub fn namespace(&self) -> Option<&str> {
        Some(&*self.namespace).filter(|namespace| !namespace.is_empty())
    }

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
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    pub group: Box<str>,
    pub kind: Box<str>,
    pub name: Box<str>,
    pub uid: Arc<str>,
    /// The owner's, if a mark names it and not an owner reference.
    pub marked_namespace: Option<Box<str>>,
}

/// Holding text means that no object can fail to enter a cache: decoding into the author's type
/// happens in that object's own reconcile.
#[derive(Clone)]
pub(crate) struct Object {
    pub key: Key,
    pub uid: Arc<str>,
    pub resource_version: Box<str>,
    pub deleting: bool,
    pub owner: Option<Owner>,
    /// Whether it carries this operator's label.
    pub labelled: bool,
    pub applied_hash: Option<Box<str>>,
    pub is_created_once: bool,
    pub is_unused: bool,
    /// The `fieldsV1` that this operator owns through server-side apply.
    pub owned_fields: Option<Text>,
    /// Whether another entry of `managedFields` owns the hash or the owner reference.
    pub has_former_writer: bool,
    pub json: Text,
    /// Where `json` has them.
    labels: Range<u32>,
    /// Of the finalizers that end in `/cleanup`, those that `managedFields` attributes to a controller.
    cleanup_finalizers: Box<[(Box<str>, AddedBy)]>,
}

/// Who put a finalizer on an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AddedBy {
    ThisOperator,
    AnotherController,
    /// It came with a manifest or a backup, or somebody added it by hand.
    Unknown,
}

/// Makes the objects of one cache small.
#[derive(Default)]
pub(crate) struct ObjectPacker {
    namespace: Arc<str>,
    json: Packer,
    owned_fields: Packer,
}

impl ObjectPacker {
    pub fn pack(&mut self, mut object: Object) -> Arc<Object> {
        if self.namespace != object.key.namespace {
            self.namespace = object.key.namespace;
        }
        object.key.namespace = self.namespace.clone();
        self.json.pack(&mut object.json);
        object
            .owned_fields
            .iter_mut()
            .for_each(|fields| self.owned_fields.pack(fields));
        Arc::new(object)
    }
}

impl Object {
    pub fn decode<K: DeserializeOwned>(&self) -> serde_json::Result<K> {
        serde_json::from_str(&self.json.get())
    }

    /// For a handle to return: the error names the object.
    pub fn typed<K: KubeObject>(&self) -> Result<K> {
        self.decode()
            .map_err(|error| self.undecodable(&K::kind(&()), &error))
    }

    fn undecodable(&self, kind: &str, error: &serde_json::Error) -> Error {
        let cause = field_path::explain(&self.json.get(), error);
        Error::new(
            Class::Blocked,
            INVALID_OBJECT,
            format!("cannot decode {kind} {}: {cause}", self.key),
        )
    }

    /// For a reconciler's first parameter.
    pub fn decode_reconciled<K: DeserializeOwned>(&self) -> Result<K> {
        self.decode().or_else(|error| match self.with_empty_spec() {
            Some(text) => serde_json::from_str(&text).map_err(|error| self.unfit(&text, &error)),
            None => Err(self.unfit(&self.json.get(), &error)),
        })
    }

    /// A CRD may let the spec be left out, which kube's types do not. `None` if it has one.
    fn with_empty_spec(&self) -> Option<String> {
        let mut object = self.value().as_object().cloned().unwrap_or_default();
        let old = object.insert("spec".to_owned(), Value::Object(Default::default()));
        old.is_none().then(|| Value::Object(object).to_string())
    }

    fn unfit(&self, text: &str, error: &serde_json::Error) -> Error {
        let cause = field_path::explain(text, error);
        let purpose = if self.deleting {
            ", so that its cleanup can run"
        } else {
            ""
        };
        let message = format!(
            "the object does not fit the operator's type: {cause}; correct that with `kubectl edit`{purpose}"
        );
        Error::new(Class::Terminal, INVALID_OBJECT, message)
    }

    pub fn finalizer_added_by(&self, finalizer: &str) -> AddedBy {
        let found = self
            .cleanup_finalizers
            .iter()
            .find(|(name, _)| **name == *finalizer);
        found.map_or(AddedBy::Unknown, |(_, added_by)| *added_by)
    }

    /// Null only for JSON nested more deeply than serde_json reads.
    pub fn value(&self) -> Value {
        self.decode().unwrap_or_default()
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let json = self.json.get();
        let text = json.get(self.labels.start as usize..self.labels.end as usize);
        serde_json::from_str(text.unwrap_or_default()).unwrap_or_default()
    }

    pub fn generation(&self) -> Option<i64> {
        self.value()["metadata"]["generation"].as_i64()
    }

    /// Whether its status says that its spec has been acted on, and no cleanup is owed.
    pub fn is_observed(&self) -> bool {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Generations {
            generation: Option<i64>,
            observed_generation: Option<i64>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Parts {
            metadata: Generations,
            status: Generations,
        }
        let Parts { metadata, status } = self.decode().unwrap_or_default();
        !self.deleting && metadata.generation == status.observed_generation
    }

    /// Orders the versions of one resource. Zero on a server whose versions are not numbers.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub fn is_marked(&self) -> bool {
        self.owner
            .as_ref()
            .is_some_and(|owner| owner.marked_namespace.is_some())
    }

    /// Its owner, if that is of `kind` in any version.
    pub fn owner_of_kind(&self, kind: &Kind) -> Option<Key> {
        let owner = self.owner.as_ref();
        let owner = owner.filter(|owner| kind.is(&owner.group, &owner.kind))?;
        let namespace = match &owner.marked_namespace {
            Some(namespace) => &**namespace,
            None if kind.namespaced => &self.key.namespace,
            None => "",
        };
        Some(Key::new(namespace, &owner.name))
    }

    pub fn is_owned_by(&self, owner: &Object) -> bool {
        self.owner.as_ref().is_some_and(|its| its.uid == owner.uid)
    }
}
