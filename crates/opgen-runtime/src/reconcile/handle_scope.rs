//! What every handle of one kind has: its caller, a cluster, a namespace, and the limit that it keeps to.

use std::sync::Arc;

use super::{caller::Caller, location::locate};
use crate::{
    cluster::{api::is_unserved, extent::Extent, seam::Cluster},
    model::{
        error::{Error, Result},
        kind::{Kind, KubeObject},
        object::{Key, Object},
        param_type::ParamType,
    },
};

#[derive(Clone)]
pub(crate) struct HandleScope {
    pub caller: Caller,
    /// Every request of the handle goes to this cluster, and none to the caller's.
    pub cluster: Arc<dyn Cluster>,
    param_type: ParamType,
    pub namespace: Arc<str>,
}

impl HandleScope {
    /// The handle looks in the namespace that its parameter is limited to, or else in the caller's.
    pub fn new(caller: Caller, param_type: ParamType) -> Self {
        let limit = caller.access().limit_of(&param_type);
        let only = limit.and_then(|limit| limit.only_namespace(&caller.operator().namespace));
        Self {
            namespace: only.map_or_else(|| caller.namespace().clone(), Arc::from),
            cluster: caller.cluster().clone(),
            caller,
            param_type,
        }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            ..self.clone()
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.param_type.kind
    }

    pub fn key(&self, name: &str) -> Result<Key> {
        self.key_in(&self.namespace, name)
    }

    pub fn key_in(&self, namespace: &str, name: &str) -> Result<Key> {
        self.within_limit(locate(self.kind(), namespace, name)?)
    }

    /// What a list of the handle covers: its namespace, or the whole cluster if it has none.
    pub fn list_extent(&self) -> Result<Extent> {
        let namespace = if self.kind().namespaced {
            &self.namespace
        } else {
            ""
        };
        self.within_limit(Key::new(namespace, ""))?;
        Ok(Extent::of_namespace(namespace))
    }

    /// Fails if the handle's limit excludes `key`. For a key without a name, only the namespace is tested.
    pub fn within_limit(&self, key: Key) -> Result<Key> {
        let caller = &self.caller;
        let param_type = &self.param_type;
        let limit = caller.access().limit_of(param_type);
        let Some(bounds) =
            limit.and_then(|limit| limit.exceeded_by(&key, &caller.operator().namespace))
        else {
            return Ok(key);
        };
        Err(Error::out_of_scope(format!(
            "{} {key} is out of reach, as {param_type} is limited to {bounds}",
            self.kind().name()
        )))
    }

    pub fn is_limited_to_names(&self) -> bool {
        let limit = self.caller.access().limit_of(&self.param_type);
        limit.is_some_and(|limit| limit.0.names.is_some())
    }

    /// Reads the object from the API server, and not from a cache.
    pub async fn read(&self, key: &Key) -> Result<Option<Arc<Object>>> {
        let caller = &self.caller;
        let kind = self.kind();
        caller.note_name(key);
        let found = self.cluster.get(kind, key).await;
        let found = found.map_err(|error| self.failed("read", key, error));
        let found = caller.note_reading(kind, key, found)?;
        Ok(found.inspect(|object| caller.note_read(kind, object)))
    }

    /// Reads an object that the author decides by. It is read again before anything is deleted.
    pub async fn read_input(&self, key: &Key) -> Result<Option<Arc<Object>>> {
        let found = self.read(key).await?;
        if let Some(session) = self.caller.session() {
            session.note_fetched(self.kind(), key, found.clone());
        }
        Ok(found)
    }

    /// What a handle's `get` returns for what it `found` under `name`. An error is noted as an unknown input.
    pub fn decoded<K: KubeObject>(
        &self,
        name: &str,
        found: Result<Option<Arc<Object>>>,
    ) -> Result<Option<K>> {
        let decoded = found.and_then(|found| found.as_deref().map(Object::typed).transpose());
        self.note_reading(name, decoded)
    }

    /// Passes `result` on, and notes if the read failed. A list is noted under the empty name.
    pub fn note_reading<T>(&self, name: &str, result: Result<T>) -> Result<T> {
        let namespace = if self.kind().namespaced {
            &self.namespace
        } else {
            ""
        };
        self.caller
            .note_reading(self.kind(), &Key::new(namespace, name), result)
    }

    /// Turns the server's `error` into one that names the object.
    pub fn failed(&self, verb: &str, key: &Key, error: kube::Error) -> Error {
        let action = format!("cannot {verb} {} {key}", self.kind().name());
        self.judge(error).while_doing(action)
    }

    /// Classifies the server's `error`. If an optional kind has just been removed, the reconcile starts again
    /// without it.
    pub fn judge(&self, error: kube::Error) -> Error {
        let caller = &self.caller;
        if caller.access().optional_kinds.contains(self.kind()) && is_unserved(&error) {
            self.cluster.request_rediscovery();
            return Error::stale("its kind is being removed");
        }
        error.into()
    }
}
