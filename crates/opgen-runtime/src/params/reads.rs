use std::{marker::PhantomData, sync::Arc};

use futures::future::BoxFuture;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
};
use crate::{
    model::{error::Result, kind::KubeObject, object::Object, param_type::ParamType},
    reconcile::{caller::Caller, handle_scope::HandleScope, session::Session},
};

/// Reads objects of kind `K` by name, straight from the API server.
///
/// Grants only `get`. Every call is a request. A change to the object does not trigger a reconcile; use
/// [`Follows`](crate::Follows) for that.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { secret_name: String }
/// use k8s_openapi::api::core::v1::Secret;
/// use opgen_runtime::{Error, Reads, Result};
///
/// async fn reconcile(app: Arc<App>, secrets: Reads<Secret>) -> Result<()> {
///     let name = &app.spec.secret_name;
///     let Some(secret) = secrets.get(name).await? else {
///         return Err(Error::retry(format!("there is no Secret {name}")));
///     };
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// - The values of a Secret that it returns, and their parts, are blanked out of conditions, Events and the log.
/// - Before a child is deleted, the object is read again. If it could not be read, nothing is deleted.
pub struct Reads<K> {
    scope: HandleScope,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Reads<K> {
    /// The object of that name, in the namespace of the object being reconciled.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        self.scope.decoded(name, read(&self.scope, name).await)
    }

    /// The same handle for another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let scope = self.scope.in_namespace(namespace);
        let kind = PhantomData;
        Self { scope, kind }
    }
}

fn read<'a>(scope: &'a HandleScope, name: &'a str) -> BoxFuture<'a, Result<Option<Arc<Object>>>> {
    Box::pin(async move { scope.read_input(&scope.key(name)?).await })
}

impl<K: KubeObject> KindParam for Reads<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Reads<K> {
    fn declare(needs: &mut Needs) {
        let used = Use::new(Self::param_type()).verbs("", &["get"]);
        needs.add(used.reading_by_name());
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl<K: KubeObject> TaskParam for Reads<K> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let scope = HandleScope::new(caller.clone(), Self::param_type());
        let kind = PhantomData;
        Ok(Self { scope, kind })
    }
}
