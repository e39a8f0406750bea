use std::{marker::PhantomData, sync::Arc};

use futures::future::BoxFuture;
use k8s_openapi::api::autoscaling::v1::Scale;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
    target::Target,
};
use crate::{
    model::{error::Result, kind::KubeObject, param_type::ParamType},
    reconcile::{
        caller::Caller, edit, handle_scope::HandleScope, session::Session, target::Pinned,
    },
};

/// Reads and sets the replicas of objects of kind `K`, as an autoscaler does.
///
/// Grants `get` and `patch` on `/scale`. Nothing is written if the replicas are as wanted, or for a
/// spec that has changed since this reconcile read it.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { target: String, replicas: i32 }
/// use k8s_openapi::api::apps::v1::Deployment;
/// use opgen_runtime::{Error, Result, Scales};
///
/// async fn reconcile(app: Arc<App>, deployments: Scales<Deployment>) -> Result<()> {
///     let name = &app.spec.target;
///     if !deployments.set_by_name(name, app.spec.replicas).await? {
///         return Err(Error::retry(format!("there is no Deployment {name}")));
///     }
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Cost
///
/// Every call reads the scale. For a child of yours, set `replicas` in what you apply.
pub struct Scales<K> {
    scope: HandleScope,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Scales<K> {
    /// The scale of the object of that name.
    pub async fn get(&self, name: &str) -> Result<Option<Scale>> {
        self.scope.note_reading(name, read(&self.scope, name).await)
    }

    /// Sets the replicas of `object`, and not of a new one of its name. False if it has gone.
    pub async fn set(&self, object: &impl Target<K>, replicas: i32) -> Result<bool> {
        let target = Pinned::new(&self.scope, object.parts().0)?;
        scale(&self.scope, target, replicas).await
    }

    /// Sets the replicas of whichever object has that name. False if none has.
    pub async fn set_by_name(&self, name: &str, replicas: i32) -> Result<bool> {
        scale(
            &self.scope,
            Pinned::by_name(self.scope.key(name)?),
            replicas,
        )
        .await
    }

    /// The same handle for names in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let scope = self.scope.in_namespace(namespace);
        let kind = PhantomData;
        Self { scope, kind }
    }
}

fn read<'a>(scope: &'a HandleScope, name: &'a str) -> BoxFuture<'a, Result<Option<Scale>>> {
    Box::pin(async move {
        let scale = edit::read_scale(scope, &scope.key(name)?).await?;
        Ok(scale.map(|scale| scale.decode()).transpose()?)
    })
}

fn scale(scope: &HandleScope, target: Pinned, replicas: i32) -> BoxFuture<'_, Result<bool>> {
    Box::pin(edit::scale(scope, target, replicas))
}

impl<K: KubeObject> KindParam for Scales<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Scales<K> {
    fn declare(needs: &mut Needs) {
        needs.add(Use::new(Self::param_type()).verbs("/scale", &["get", "patch"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl<K: KubeObject> TaskParam for Scales<K> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let scope = HandleScope::new(caller.clone(), Self::param_type());
        let kind = PhantomData;
        Ok(Self { scope, kind })
    }
}
