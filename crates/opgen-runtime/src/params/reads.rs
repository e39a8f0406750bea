use std::{marker::PhantomData, sync::Arc};

use super::{needs::Needs, param::Param};
use crate::{
    error::{Error, Result},
    kind::{Kind, KubeObject},
    object::Object,
    reconcile::{location::locate, session::Session},
};

/// Reads objects of kind `K` by name, straight from the API server.
///
/// Grants only `get` and caches nothing, which suits Secrets. A change to the object does not
/// trigger a reconcile; use [`Watches`](crate::Watches) or requeue for that.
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
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::new(reconcile); }
/// ```
///
/// # Guarantees
///
/// The values of a Secret that it returns are blanked out of this reconcile's conditions and Events, if they
/// have four characters or more.
///
/// # Caveats
///
/// Every call is a request. A part of a value, such as the password in a URL, is not recognised.
pub struct Reads<K> {
    session: Arc<Session>,
    namespace: Arc<str>,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Reads<K> {
    /// The object of that name, in the namespace of the object being reconciled.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        let found = read(&self.session, Kind::of::<K>(), &self.namespace, name).await?;
        found.as_deref().map(Object::typed).transpose()
    }

    /// The same handle for another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self::new(&self.session, namespace)
    }

    fn new(session: &Arc<Session>, namespace: &str) -> Self {
        Self {
            session: session.clone(),
            namespace: namespace.into(),
            kind: PhantomData,
        }
    }
}

async fn read(
    session: &Session,
    kind: Kind,
    namespace: &str,
    name: &str,
) -> Result<Option<Arc<Object>>> {
    let key = locate(&kind, namespace, name)?;
    session.note_name(&key);
    let found = session.cluster.get(&kind, &key).await.map_err(|error| {
        Error::from(error).while_doing(format!("cannot read {} {key}", kind.name()))
    })?;
    Ok(found.inspect(|object| session.note_read(&kind, object)))
}

impl<K: KubeObject> Param for Reads<K> {
    fn declare(needs: &mut Needs) {
        needs.verbs(Kind::of::<K>(), &["get"]);
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self::new(session, session.namespace()))
    }
}
