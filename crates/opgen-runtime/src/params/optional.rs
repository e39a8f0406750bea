use std::sync::Arc;

use super::{
    needs::Needs,
    param::{KindParam, Param, TaskParam},
};
use crate::{
    model::error::Result,
    reconcile::{caller::Caller, session::Session},
};

/// For a kind that may not be installed. It is `None` while the cluster does not serve it, and grants
/// what `P` does.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec {  }
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "monitoring.coreos.com", version = "v1", kind = "ServiceMonitor", namespaced, schema = "disabled")]
/// # pub struct ServiceMonitorSpec {}
/// # fn monitor_for(_: &App) -> ServiceMonitor { ServiceMonitor::new("app", ServiceMonitorSpec {}) }
/// use opgen_runtime::{Owns, Result};
///
/// async fn reconcile(app: Arc<App>, monitors: Option<Owns<ServiceMonitor>>) -> Result<()> {
///     if let Some(monitors) = monitors {
///         monitors.apply(monitor_for(&app)).await?;
///     }
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// The operator starts without the kind, and looks for it every 5 s. When it comes or goes, every object
/// of the controller is reconciled. A reconcile that was given `None` prunes nothing of that kind.
///
/// A kind that does not answer is never taken for one that is not installed. While it cannot be listed, the
/// handle's calls fail. While the server does not even say whether it is installed, the controller waits.
impl<P: KindParam> Param for Option<P> {
    fn declare(needs: &mut Needs) {
        needs.optionally(P::declare);
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        let is_served = session.finds_served(&P::param_type().kind)?;
        is_served.then(|| P::extract(session)).transpose()
    }
}

/// A task keeps what it was given until it starts again.
impl<P: KindParam + TaskParam> TaskParam for Option<P> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let is_served = caller.finds_served(&P::param_type().kind)?;
        is_served.then(|| P::for_caller(caller)).transpose()
    }
}
