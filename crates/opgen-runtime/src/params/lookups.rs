use std::{marker::PhantomData, sync::Arc};

use super::owns::decode;
use crate::{
    KubeObject, Param, Result,
    engine::Session,
    kind::Kind,
    needs::{Needs, declare},
};

/// Reads objects of kind `K` by name, straight from the API server.
///
/// Grants only `get` and caches nothing, which suits Secrets. A change to the object does not
/// trigger a reconcile; use [`Watches`] or requeue for that.
pub struct Reads<K>(Lookup<K>);

/// Reads objects of kind `K` from a cache of all of them in the watched namespaces.
///
/// Grants `list` and `watch`. When an object that a reconcile asked for appears, changes or goes,
/// that reconcile runs again.
pub struct Watches<K>(Lookup<K>);

struct Lookup<K> {
    session: Arc<Session>,
    namespace: Arc<str>,
    kind: PhantomData<fn() -> K>,
}

impl<K> Lookup<K> {
    fn new(session: &Arc<Session>, namespace: &str) -> Self {
        Self {
            session: session.clone(),
            namespace: namespace.into(),
            kind: PhantomData,
        }
    }
}

impl<K: KubeObject> Reads<K> {
    /// The object of that name, in the namespace of the object being reconciled.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        let (lookup, kind) = (&self.0, Kind::of::<K>());
        let found = lookup.session.read(&kind, &lookup.namespace, name).await?;
        found.as_deref().map(decode).transpose()
    }

    /// The same handle for another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self(Lookup::new(&self.0.session, namespace))
    }
}

impl<K: KubeObject> Watches<K> {
    /// The object of that name, in the namespace of the object being reconciled.
    pub fn get(&self, name: &str) -> Result<Option<K>> {
        let (lookup, kind) = (&self.0, Kind::of::<K>());
        let found = lookup.session.watched(&kind, &lookup.namespace, name)?;
        found.as_deref().map(decode).transpose()
    }

    /// The objects in the namespace of the object being reconciled; all of them if either kind is
    /// cluster-scoped. One that does not decode is logged and left out.
    pub fn list(&self) -> Result<Vec<K>> {
        let (lookup, kind) = (&self.0, Kind::of::<K>());
        let found = lookup.session.all_watched(&kind, &lookup.namespace)?;
        let decoded = found.iter().filter_map(|object| {
            decode(object)
                .inspect_err(|error| tracing::warn!("{}", lookup.session.redact(&error.message)))
                .ok()
        });
        Ok(decoded.collect())
    }

    /// The same handle for another watched namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self(Lookup::new(&self.0.session, namespace))
    }
}

impl<K: KubeObject> Param for Reads<K> {
    fn declare(needs: &mut Needs) {
        declare(&mut needs.reads, Kind::of::<K>());
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self(Lookup::new(session, session.namespace())))
    }
}

impl<K: KubeObject> Param for Watches<K> {
    fn declare(needs: &mut Needs) {
        declare(&mut needs.watches, Kind::of::<K>());
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self(Lookup::new(session, session.namespace())))
    }
}
