//! A change that the API server has told us of, and that a cache will show once its watch delivers it.

use std::{collections::BTreeMap, sync::Arc};

use crate::model::object::{Key, Object};

pub(crate) enum Expectation {
    /// The watch has delivered this version, or a later one.
    Reached(Arc<Object>),
    /// The watch has delivered this version or a later one, or the object has left the cache. It leaves
    /// when the write has made it stop matching the cache's selector.
    ReachedOrGone(Arc<Object>),
    /// This version has been replaced or removed. The answer to a delete names no later version to wait for.
    Superseded(Arc<Object>),
    /// The cache has been listed again. Nothing else can tell whether a write to this object has landed.
    Relisted(Key),
}

impl Expectation {
    /// What a cache that showed `read` has yet to show, if the server has `live`.
    pub fn between(read: &[Arc<Object>], live: Vec<Arc<Object>>) -> Vec<Self> {
        let mut read = BTreeMap::from_iter(read.iter().map(|object| (&object.key, object)));
        let changed = live.into_iter().filter(|live| {
            let old = read.remove(&live.key);
            old.is_none_or(|old| old.resource_version != live.resource_version)
        });
        let mut expectations = Vec::from_iter(changed.map(Self::Reached));
        expectations.extend(read.into_values().cloned().map(Self::Superseded));
        expectations
    }

    pub(super) fn key(&self) -> &Key {
        match self {
            Self::Reached(object) | Self::ReachedOrGone(object) | Self::Superseded(object) => {
                &object.key
            }
            Self::Relisted(key) => key,
        }
    }

    /// Whether a cache meets it that holds `cached` under its key, and has been told of every change up to
    /// `revision`.
    pub(super) fn is_met_by(&self, cached: Option<&Object>, revision: u64) -> bool {
        match self {
            Self::Reached(object) => revision >= object.revision(),
            Self::ReachedOrGone(object) => cached.is_none() || revision >= object.revision(),
            Self::Superseded(old) => cached.is_none_or(|cached| {
                cached.resource_version != old.resource_version
                    && cached.revision() >= old.revision()
            }),
            Self::Relisted(_) => false,
        }
    }
}
