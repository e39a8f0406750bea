use std::{marker::PhantomData, sync::Arc};

use futures::future::BoxFuture;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param},
};
use crate::{
    cluster::{
        extent::Extent,
        seam::{Query, Scope, View},
    },
    model::{error::Result, kind::KubeObject, object::Object, param_type::ParamType},
    reconcile::{handle_scope::HandleScope, location::require_watched, session::Session},
};

/// Reads objects of kind `K` by name from the API server, and reconciles again when one of them appears,
/// changes or goes. It is how to depend on a Secret.
///
/// Grants `get`, `list` and `watch`.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { secret_name: String }
/// use k8s_openapi::api::core::v1::Secret;
/// use opgen_runtime::{Follows, Outcome, Result};
///
/// async fn reconcile(app: Arc<App>, secrets: Follows<Secret>) -> Result<Outcome> {
///     let name = &app.spec.secret_name;
///     let Some(secret) = secrets.get(name).await? else {
///         return Ok(Outcome::waiting((), format!("the Secret {name}")));
///     };
///     Ok(Outcome::done(()))
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// - No object is cached and the kind is never listed whole, so memory does not grow with the objects that
///   exist. One watch of their metadata tells what has changed.
/// - When that watch has to be replaced, every object that follows something is reconciled, so no change
///   is missed.
/// - It has the guarantees of [`Reads`](crate::Reads), and every call is a request too.
pub struct Follows<K> {
    scope: HandleScope,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Follows<K> {
    /// The object of that name, in the namespace of the object being reconciled.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        self.scope.decoded(name, follow(&self.scope, name).await)
    }

    /// The same handle for another namespace that is watched, or named by `--read-namespace`.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let scope = self.scope.in_namespace(namespace);
        let kind = PhantomData;
        Self { scope, kind }
    }
}

/// Registers before it reads, so that no change falls between the two.
fn follow<'a>(scope: &'a HandleScope, name: &'a str) -> BoxFuture<'a, Result<Option<Arc<Object>>>> {
    Box::pin(async move {
        let cluster = &scope.cluster;
        let key = scope.key(name)?;
        let view = View::new(scope.kind().clone(), Scope::Followed);
        require_watched(cluster.cache(&view)?, &Extent::Object(key.clone()))?;
        cluster.depend_on(&view, Query::of(key.clone()))?;
        scope.read_input(&key).await
    })
}

impl<K: KubeObject> KindParam for Follows<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Follows<K> {
    fn declare(needs: &mut Needs) {
        let used = Use::new(Self::param_type()).verbs("", &["get", "list", "watch"]);
        needs.add(used.reading_by_name().cache(Scope::Followed));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        let scope = HandleScope::new(session.into(), Self::param_type());
        let kind = PhantomData;
        Ok(Self { scope, kind })
    }
}
