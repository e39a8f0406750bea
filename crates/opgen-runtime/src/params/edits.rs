use std::{marker::PhantomData, sync::Arc};

use futures::future::BoxFuture;
use serde_json::Value;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
    target::Target,
};
use crate::{
    model::{error::Result, kind::KubeObject, object::Object, param_type::ParamType},
    reconcile::{
        caller::Caller,
        edit::{self, Editing, Part},
        handle_scope::HandleScope,
        session::Session,
        target::Pinned,
    },
};

/// Changes existing objects of kind `K`: somebody else's, or the one being reconciled. It never creates.
///
/// Grants `get` and `patch`.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { account_name: String }
/// use k8s_openapi::api::core::v1::ServiceAccount;
/// use kube::ResourceExt;
/// use opgen_runtime::{Edits, Result};
///
/// async fn reconcile(app: Arc<App>, accounts: Edits<ServiceAccount>) -> Result<()> {
///     if let Some(account) = accounts.get(&app.spec.account_name).await? {
///         let key = format!("used-by.example.com/{}", app.name_any());
///         accounts
///             .edit(&account, |it| {
///                 it.annotations_mut().insert(key.clone(), "true".to_owned());
///             })
///             .await?;
///     }
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// - Only what the closure changes is sent, and nothing if it changes nothing. So several owners can
///   edit one object, and fields that `K` lacks stay.
/// - The write reaches exactly the version that the closure saw. After a conflict the object is read
///   again, and the closure runs again.
/// - Nothing is written for a spec that has changed since this reconcile read it.
/// - The write causes no reconcile of this object, unless it changes its own spec, and no conflict with
///   its status.
///
/// # Undoing and repeating an edit
///
/// An edit is not undone when you stop making it: do that in a cleanup function. Nor does somebody
/// else's change cause a reconcile, unless you read the object through [`Watches`](crate::Watches) or
/// [`Follows`](crate::Follows).
pub struct Edits<K> {
    pub(super) scope: HandleScope,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Edits<K> {
    /// The object of that name, from the API server.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        self.scope.decoded(name, read(&self.scope, name).await)
    }

    /// Stores what `change` makes of `object`, and returns the result. `None` if the object has gone.
    pub async fn edit(
        &self,
        object: &impl Target<K>,
        change: impl Fn(&mut K) + Send + Sync,
    ) -> Result<Option<K>> {
        edit(&self.scope, Part::Object, object, change).await
    }

    /// The same handle for names in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let scope = self.scope.in_namespace(namespace);
        let kind = PhantomData;
        Self { scope, kind }
    }
}

pub(super) fn read<'a>(
    scope: &'a HandleScope,
    name: &'a str,
) -> BoxFuture<'a, Result<Option<Arc<Object>>>> {
    Box::pin(async move { edit::read(scope, &scope.key(name)?).await })
}

pub(super) async fn edit<K: KubeObject>(
    scope: &HandleScope,
    part: Part,
    object: &impl Target<K>,
    change: impl Fn(&mut K) + Send + Sync,
) -> Result<Option<K>> {
    let change = &|stored: &Value| {
        let mut object = K::deserialize(stored)?;
        let before = serde_json::to_value(&object)?;
        change(&mut object);
        Ok([before, serde_json::to_value(object)?])
    };
    let (metadata, copy) = object.parts();
    let target = Pinned::new(scope, metadata)?;
    let editing = Editing {
        scope,
        target,
        part,
        change,
    };
    let edited = run(editing, copy.map(serde_json::to_value).transpose()?).await?;
    Ok(edited.map(serde_json::from_value).transpose()?)
}

fn run(editing: Editing<'_>, copy: Option<Value>) -> BoxFuture<'_, Result<Option<Value>>> {
    Box::pin(editing.run(copy))
}

impl<K: KubeObject> KindParam for Edits<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Edits<K> {
    fn declare(needs: &mut Needs) {
        needs.add(Use::new(Self::param_type()).verbs("", &["get", "patch"]));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl<K: KubeObject> TaskParam for Edits<K> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let scope = HandleScope::new(caller.clone(), Self::param_type());
        let kind = PhantomData;
        Ok(Self { scope, kind })
    }
}
