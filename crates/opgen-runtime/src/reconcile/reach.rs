//! What every handle of one kind has: its caller, a namespace, and the limit that it keeps to.

use std::sync::Arc;

use super::{caller::Caller, location::locate};
use crate::{
    cluster::api::is_unserved,
    error::{Error, Result},
    kind::Kind,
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
        limit.is_some_and(|it| it.names.is_some())
    }

    /// Asks the API server.
    pub async fn read(&self, key: &Key) -> Result<Option<Arc<Object>>> {
        let (caller, kind) = (&self.caller, self.kind());
        caller.note_name(key);
        let found = caller.cluster().get(kind, key).await;
        let found = found.map_err(|error| self.failed("read", key, error))?;
        Ok(found.inspect(|object| caller.note_read(kind, object)))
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
