//! The one object that a write is meant for, though another may have its name by then.

use kube::api::ObjectMeta;

use super::handle_scope::HandleScope;
use crate::model::{
    error::{Error, Result},
    object::{Key, Object},
};

pub(crate) struct Pinned {
    pub key: Key,
    /// Without a uid, the write is meant for whichever object has the name.
    pub uid: Option<String>,
    /// The `resourceVersion` of the copy that the author has.
    pub revision: u64,
}

impl Pinned {
    pub fn new(scope: &HandleScope, metadata: &ObjectMeta) -> Result<Self> {
        let namespace = metadata.namespace.as_deref().unwrap_or(&scope.namespace);
        let key = scope.key_in(namespace, metadata.name.as_deref().unwrap_or_default())?;
        if metadata.uid.as_ref().is_none_or(String::is_empty) {
            return Err(Error::terminal(format!(
                "{} {key} has no uid; pass an object that was read from the cluster",
                scope.kind().name()
            )));
        }
        scope.caller.redactor().learn_name(&key.name);
        let revision = metadata
            .resource_version
            .as_deref()
            .and_then(|version| version.parse().ok());
        Ok(Self {
            key,
            uid: metadata.uid.clone(),
            revision: revision.unwrap_or(0),
        })
    }

    pub fn by_name(key: Key) -> Self {
        let uid = None;
        let revision = 0;
        Self { key, uid, revision }
    }

    pub fn is(&self, object: &Object) -> bool {
        self.uid.as_ref().is_none_or(|uid| **uid == *object.uid)
    }
}
