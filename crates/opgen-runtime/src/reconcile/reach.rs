//! What every handle of one kind has: its caller, a namespace, and the limit that it keeps to.

use std::sync::Arc;

use super::{caller::Caller, location::locate};
use crate::{
    cluster::api::is_unserved,
    error::{Error, Result},
    kind::{Kind, KubeObject},
    object::{Key, Object},
    parameter::Parameter,
};

#[derive(Clone)]
pub(crate) struct Reach {
    pub caller: Caller,
    parameter: Parameter,
    pub namespace: Arc<str>,
}

impl Reach {
    /// In the namespace that the parameter is limited to, or else in the caller's.
    pub fn new(caller: Caller, parameter: Parameter) -> Self {
        let limit = caller.access().limit_of(&parameter);
        let only = limit.and_then(|it| it.only_namespace(&caller.operator().namespace));
        Self {
            namespace: only.map_or_else(|| caller.namespace().clone(), Arc::from),
            caller,
            parameter,
        }
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            ..self.clone()
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.parameter.kind
    }

    pub fn key(&self, name: &str) -> Result<Key> {
        self.key_in(&self.namespace, name)
    }

    pub fn key_in(&self, namespace: &str, name: &str) -> Result<Key> {
        self.within_limit(locate(self.kind(), namespace, name)?)
    }

    /// An empty name stands for a list.
    pub fn within_limit(&self, key: Key) -> Result<Key> {
        let (caller, parameter) = (&self.caller, &self.parameter);
        let limit = caller.access().limit_of(parameter);
        let Some(bounds) = limit.and_then(|it| it.exceeded_by(&key, &caller.operator().namespace))
        else {
            return Ok(key);
        };
        Err(Error::out_of_scope(format!(
            "{} {key} is out of reach, as {parameter} is limited to {bounds}",
            self.kind().name()
        )))
    }

    pub fn is_limited_to_names(&self) -> bool {
        let limit = self.caller.access().limit_of(&self.parameter);
        limit.is_some_and(|limit| limit.0.names.is_some())
    }

    /// Asks the API server.
    pub async fn read(&self, key: &Key) -> Result<Option<Arc<Object>>> {
        let (caller, kind) = (&self.caller, self.kind());
        caller.note_name(key);
        let found = caller.cluster().get(kind, key).await;
        let found = found.map_err(|error| self.failed("read", key, error));
        let found = caller.note_reading(kind, key, found)?;
        Ok(found.inspect(|object| caller.note_read(kind, object)))
    }

    /// The same for what the author decides by, which is read again before anything is deleted.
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

    /// An empty name stands for a list.
    pub fn note_reading<T>(&self, name: &str, result: Result<T>) -> Result<T> {
        let namespace = if self.kind().namespaced {
            &self.namespace
        } else {
            ""
        };
        self.caller
            .note_reading(self.kind(), &Key::new(namespace, name), result)
    }

    /// An error that names the object.
    pub fn failed(&self, verb: &str, key: &Key, error: kube::Error) -> Error {
        let action = format!("cannot {verb} {} {key}", self.kind().name());
        self.judge(error).while_doing(action)
    }

    /// It is no fault that an optional kind has just been removed.
    pub fn judge(&self, error: kube::Error) -> Error {
        let caller = &self.caller;
        if caller.access().optional_kinds.contains(self.kind()) && is_unserved(&error) {
            caller.cluster().doubt_discovery();
            return Error::stale("its kind is being removed");
        }
        error.into()
    }
}
