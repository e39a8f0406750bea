use std::sync::Arc;

use opgen_common::description::RulePurpose;

use super::{
    needs::{Needs, Use},
    owns::Owns,
    param::{KindParam, Param},
};
use crate::{
    cluster::seam::Scope,
    model::{error::Result, kind::KubeObject, param_type::ParamType},
    reconcile::{
        children::{self, Children},
        session::Session,
    },
};

/// Children of kind `K` that cannot or must not have an owner reference: those in another namespace,
/// cluster-scoped ones, and those that may outlive their owner.
///
/// It has the methods and the guarantees of [`Owns`], and grants the same on `K`, and `patch` on the owner.
/// Each child has the annotation `opgen/owner` and the label `opgen/owner-uid`.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec {  }
/// # fn binding_for(_: &App) -> ClusterRoleBinding { ClusterRoleBinding::default() }
/// use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
/// use opgen_runtime::{Manages, Result};
///
/// async fn reconcile(app: Arc<App>, bindings: Manages<ClusterRoleBinding>) -> Result<()> {
///     bindings.apply(binding_for(&app)).await?;
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// - The owner gets the finalizer `managed.opgen/<operator>` before its first child is made. When it is deleted, its
///   cleanup function runs, and then these children are deleted, but for those that
///   [`Controller::retain_when`](crate::Controller::retain_when) keeps.
/// - With `--cascade=orphan` they stay, and a new owner adopts them. So does an owner that is restored from a
///   backup with a new uid.
/// - Another owner's child, retained or not, is a `NameConflict`, for `Owns` too.
/// - A child changes between `Owns` and `Manages` when it is next applied or given to `create_once`.
/// - If a later release drops the parameter, it still prunes these children and deletes them with their owner.
///
/// # Limits of Kubernetes
///
/// Only the operator can delete them, so they stay if somebody removes the finalizer, or if their namespace is
/// no longer watched. Kubernetes keeps no record of `--cascade=orphan`: while no replica runs, first give the
/// owner the annotation `opgen/cascade: orphan`.
pub struct Manages<K>(Owns<K>);

impl<K> std::ops::Deref for Manages<K> {
    type Target = Owns<K>;

    fn deref(&self) -> &Owns<K> {
        &self.0
    }
}

impl<K: KubeObject> Manages<K> {
    /// The same handle for another watched namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self(self.0.in_namespace(namespace))
    }
}

impl<K: KubeObject> KindParam for Manages<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Manages<K> {
    fn declare(needs: &mut Needs) {
        let used = Use::new(Self::param_type()).verbs("", &children::VERBS);
        needs.add(
            used.purpose(RulePurpose::ManagedChildren)
                .cache(Scope::Managed),
        );
        needs.finalizer();
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self(Owns::new(Children::new(
            session,
            Self::param_type(),
            Scope::Managed,
        ))))
    }
}
