use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

use super::{
    deletes::remove,
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
    target::Target,
};
use crate::{
    model::{error::Result, param_type::ParamType},
    reconcile::{caller::Caller, handle_scope::HandleScope, remove::Removal, session::Session},
};

/// Evicts pods, which unlike a delete respects their PodDisruptionBudgets.
///
/// Grants `create` on `pods/eviction`, and has the guarantees of [`Deletes`](crate::Deletes).
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec {  }
/// use std::time::Duration;
///
/// use k8s_openapi::api::core::v1::Pod;
/// use opgen_runtime::{Evicts, Outcome, Result, Watches};
///
/// async fn reconcile(app: Arc<App>, pods: Watches<Pod>, evicts: Evicts) -> Result<Outcome> {
///     for pod in pods.list_labelled([("version", "old")])? {
///         if !evicts.evict(&pod).await? {
///             let later = Duration::from_secs(10);
///             return Ok(Outcome::waiting((), "the disruption budget").requeue_after(later));
///         }
///     }
///     Ok(Outcome::done(()))
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
pub struct Evicts(HandleScope);

impl Evicts {
    /// True if `pod` is going or has gone, and false if a disruption budget forbids that now.
    pub async fn evict(&self, pod: &impl Target<Pod>) -> Result<bool> {
        remove(&self.0, pod.parts().0, Removal::Evict).await
    }
}

impl KindParam for Evicts {
    fn param_type() -> ParamType {
        ParamType::new::<Self, Pod>()
    }
}

impl Param for Evicts {
    fn declare(needs: &mut Needs) {
        needs.add(Use::new(Self::param_type()).verbs("/eviction", &["create"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl TaskParam for Evicts {
    fn for_caller(caller: &Caller) -> Result<Self> {
        Ok(Self(HandleScope::new(caller.clone(), Self::param_type())))
    }
}
