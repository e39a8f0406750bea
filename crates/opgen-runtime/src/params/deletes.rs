use std::{marker::PhantomData, sync::Arc};

use futures::future::BoxFuture;
use kube::api::ObjectMeta;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
    target::Target,
};
use crate::{
    model::{error::Result, kind::KubeObject, param_type::ParamType},
    reconcile::{
        caller::Caller,
        handle_scope::HandleScope,
        remove::{self, Removal},
        session::Session,
    },
};

/// Deletes objects of kind `K` that are not children, or the one being reconciled.
///
/// Grants `delete`.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec {  }
/// use k8s_openapi::api::core::v1::Pod;
/// use kube::ResourceExt;
/// use opgen_runtime::{Deletes, Result, Watches};
///
/// async fn reconcile(app: Arc<App>, pods: Watches<Pod>, deletes: Deletes<Pod>) -> Result<()> {
///     for pod in pods.list_labelled([("app", app.name_any().as_str()), ("role", "retired")])? {
///         deletes.delete(&pod).await?;
///     }
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// A new object of the same name is never deleted. First, the object being reconciled and all that the
/// reconcile read from caches are compared with the API server, as before a prune.
pub struct Deletes<K> {
    scope: HandleScope,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Deletes<K> {
    /// Starts deleting `object`. It is no error if that has gone, or is going.
    ///
    /// Fails if something that this reconcile read has changed. Pass that error on with `?`, and the
    /// reconcile starts again.
    pub async fn delete(&self, object: &impl Target<K>) -> Result<()> {
        remove(&self.scope, object.parts().0, Removal::Delete)
            .await
            .map(drop)
    }
}

pub(super) fn remove<'a>(
    scope: &'a HandleScope,
    metadata: &'a ObjectMeta,
    removal: Removal,
) -> BoxFuture<'a, Result<bool>> {
    Box::pin(remove::remove(scope, metadata, removal))
}

impl<K: KubeObject> KindParam for Deletes<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Deletes<K> {
    fn declare(needs: &mut Needs) {
        needs.add(Use::new(Self::param_type()).verbs("", &["delete"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl<K: KubeObject> TaskParam for Deletes<K> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let scope = HandleScope::new(caller.clone(), Self::param_type());
        let kind = PhantomData;
        Ok(Self { scope, kind })
    }
}
