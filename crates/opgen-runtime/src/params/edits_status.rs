use std::{marker::PhantomData, sync::Arc};

use super::{
    edits::{edit, read},
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
    target::Target,
};
use crate::{
    model::{error::Result, kind::KubeObject, param_type::ParamType},
    reconcile::{caller::Caller, edit::Part, handle_scope::HandleScope, session::Session},
};

/// Changes the status of existing objects of kind `K`, with the guarantees of [`Edits`](crate::Edits).
///
/// Grants `get`, and `patch` on `/status`.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec {  }
/// use k8s_openapi::api::core::v1::{Pod, PodCondition};
/// use kube::ResourceExt;
/// use opgen_runtime::{EditsStatus, Result, Watches};
///
/// const GATE: &str = "example.com/registered";
///
/// async fn reconcile(app: Arc<App>, pods: Watches<Pod>, statuses: EditsStatus<Pod>) -> Result<()> {
///     for pod in pods.list_labelled([("app", app.name_any())])? {
///         statuses.edit(&pod, open_gate).await?;
///     }
///     Ok(())
/// }
///
/// fn open_gate(pod: &mut Pod) {
///     let conditions = pod.status.get_or_insert_default().conditions.get_or_insert_default();
///     if !conditions.iter().any(|it| it.type_ == GATE) {
///         let (type_, status) = (GATE.to_owned(), "True".to_owned());
///         conditions.push(PodCondition { type_, status, ..Default::default() });
///     }
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// A condition keeps its `lastTransitionTime` until its `status` changes. For the object being reconciled,
/// use [`Progress`](crate::Progress).
pub struct EditsStatus<K> {
    scope: HandleScope,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> EditsStatus<K> {
    /// The object of that name, from the API server.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        self.scope.decoded(name, read(&self.scope, name).await)
    }

    /// Stores what `change` makes of the status of `object`, and returns the result. `None` if the
    /// object has gone.
    pub async fn edit(
        &self,
        object: &impl Target<K>,
        change: impl Fn(&mut K) + Send + Sync,
    ) -> Result<Option<K>> {
        edit(&self.scope, Part::Status, object, change).await
    }

    /// The same handle for names in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let scope = self.scope.in_namespace(namespace);
        let kind = PhantomData;
        Self { scope, kind }
    }
}

impl<K: KubeObject> KindParam for EditsStatus<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for EditsStatus<K> {
    fn declare(needs: &mut Needs) {
        let used = Use::new(Self::param_type()).verbs("", &["get"]);
        needs.add(used.verbs("/status", &["patch"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl<K: KubeObject> TaskParam for EditsStatus<K> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let scope = HandleScope::new(caller.clone(), Self::param_type());
        let kind = PhantomData;
        Ok(Self { scope, kind })
    }
}
