//! The one object that a write is meant for, though another may have its name by then.

use kube::api::ObjectMeta;

use super::reach::Reach;
use crate::{
    error::{Error, Result},
    object::{Key, Object},
};

pub(crate) struct Pinned {
    pub key: Key,
    /// `None` for whichever object has the name.
    pub uid: Option<String>,
    /// Of the copy that the author has.
    pub revision: u64,
}

impl Pinned {
    pub fn new(reach: &Reach, metadata: &ObjectMeta) -> Result<Self> {
        let namespace = metadata.namespace.as_deref().unwrap_or(&reach.namespace);
        let key = reach.key_in(namespace, metadata.name.as_deref().unwrap_or_default())?;
        if metadata.uid.as_ref().is_none_or(String::is_empty) {
            return Err(Error::terminal(format!(
                "{} {key} has no uid; pass an object that was read from the cluster",
                reach.kind().name()
            )));
        }
        reach.caller.redactor().learn_name(&key.name);
        let revision = metadata
            .resource_version
            .as_deref()
            .and_then(|it| it.parse().ok());
        Ok(Self {
            key,
            uid: metadata.uid.clone(),
            revision: revision.unwrap_or(0),
        })
    }

    pub fn by_name(key: Key) -> Self {
        let (uid, revision) = (None, 0);
        Self { key, uid, revision }
    }

    pub fn is(&self, object: &Object) -> bool {
        self.uid.as_ref().is_none_or(|uid| **uid == *object.uid)
    }
}
