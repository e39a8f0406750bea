use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::api::LogParams;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
};
use crate::{
    model::{error::Result, param_type::ParamType},
    reconcile::{caller::Caller, handle_scope::HandleScope, session::Session},
};

const DEFAULT_LIMIT: i64 = 1 << 20;

/// Reads the logs of pods.
///
/// Grants `get` on `pods/log`.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { pod_name: String }
/// use kube::api::LogParams;
/// use opgen_runtime::{Error, Logs, Result};
///
/// async fn reconcile(app: Arc<App>, logs: Logs) -> Result<()> {
///     let last_line = LogParams { tail_lines: Some(1), ..Default::default() };
///     let line = logs.read(&app.spec.pod_name, last_line).await?;
///     if line.contains("FATAL") {
///         // The line itself may hold a secret that only the pod knows.
///         return Err(Error::retry("its log ends in a fatal error").reason("Crashed"));
///     }
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
pub struct Logs(HandleScope);

impl Logs {
    /// What a pod has logged so far: `follow` is ignored. It is cut after 1 MiB unless `limit_bytes` is set.
    pub async fn read(&self, pod: &str, mut params: LogParams) -> Result<String> {
        let scope = &self.0;
        let key = self.0.key(pod)?;
        scope.caller.note_name(&key);
        params.follow = false;
        params.limit_bytes.get_or_insert(DEFAULT_LIMIT);
        let log = scope.cluster.log(scope.kind(), &key, &params).await;
        let log = log.map_err(|error| scope.failed("read the log of", &key, error))?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    /// The same handle for names in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self(self.0.in_namespace(namespace))
    }
}

impl KindParam for Logs {
    fn param_type() -> ParamType {
        ParamType::new::<Self, Pod>()
    }
}

impl Param for Logs {
    fn declare(needs: &mut Needs) {
        needs.add(Use::new(Self::param_type()).verbs("/log", &["get"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl TaskParam for Logs {
    fn for_caller(caller: &Caller) -> Result<Self> {
        Ok(Self(HandleScope::new(caller.clone(), Self::param_type())))
    }
}
