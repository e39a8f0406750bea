use std::{marker::PhantomData, sync::Arc};

use super::{needs::Needs, param::Param};
use crate::{
    cluster::{
        cache::Cache,
        seam::{Scope, View},
    },
    error::Result,
    kind::{Kind, KubeObject},
    object::{Key, Object},
    reconcile::{
        location::{locate, require_watched},
        session::Session,
    },
};

/// Reads objects of kind `K` from a cache of all of them in the watched namespaces.
///
/// Grants `list` and `watch`. When an object that a reconcile asked for appears, changes or goes,
/// that reconcile runs again.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { settings_name: String }
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use opgen_runtime::{Outcome, Result, Watches};
///
/// async fn reconcile(app: Arc<App>, maps: Watches<ConfigMap>) -> Result<Outcome> {
///     let Some(settings) = maps.get(&app.spec.settings_name)? else {
///         return Ok(Outcome::waiting((), "its settings"));
///     };
///     Ok(Outcome::done(()))
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::new(reconcile); }
/// ```
///
/// # Guarantees
///
/// No change is missed between a read and the end of the reconcile. Before a child is deleted, what was
/// read is compared with the API server.
///
/// # Caveats
///
/// Every object of the kind is held in memory, and the cache can lag behind the API server. For
/// Secrets, prefer [`Reads`](crate::Reads).
pub struct Watches<K> {
    reader: Reader,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Watches<K> {
    /// The object of that name, in the namespace of the object being reconciled.
    pub fn get(&self, name: &str) -> Result<Option<K>> {
        let found = self.reader.get(name)?;
        found.as_deref().map(Object::typed).transpose()
    }

    /// The objects in the namespace of the object being reconciled; all of them if either kind is
    /// cluster-scoped. One that does not decode is logged and left out.
    pub fn list(&self) -> Result<Vec<K>> {
        let (session, found) = (&self.reader.session, self.reader.list()?);
        let decoded = found.iter().filter_map(|object| {
            (object.typed())
                .inspect_err(|error| tracing::warn!("{}", session.redact(&error.message)))
                .ok()
        });
        Ok(decoded.collect())
    }

    /// The same handle for another watched namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self::new(&self.reader.session, namespace)
    }

    fn new(session: &Arc<Session>, namespace: &str) -> Self {
        Self {
            reader: Reader {
                session: session.clone(),
                view: View::new(Kind::of::<K>(), Scope::All),
                namespace: namespace.into(),
            },
            kind: PhantomData,
        }
    }
}

/// The handle without its type.
struct Reader {
    session: Arc<Session>,
    view: View,
    namespace: Arc<str>,
}

impl Reader {
    fn get(&self, name: &str) -> Result<Option<Arc<Object>>> {
        let key = locate(&self.view.kind, &self.namespace, name)?;
        let found = self.depend_on(key.clone())?.get(&key);
        self.session.note_watched(&self.view, key, found.as_slice());
        Ok(found)
    }

    fn list(&self) -> Result<Vec<Arc<Object>>> {
        let namespace = if self.view.kind.namespaced {
            &self.namespace
        } else {
            ""
        };
        let target = Key::new(namespace, "");
        let found = self.depend_on(target.clone())?.list(namespace);
        self.session.note_watched(&self.view, target, &found);
        Ok(found)
    }

    /// Registers before the caller reads, so that no change falls between the two.
    fn depend_on(&self, target: Key) -> Result<&Cache> {
        let cache = self.session.cluster.cache(&self.view)?;
        require_watched(cache, &target)?;
        self.session.cluster.depend_on(&self.view, target)?;
        Ok(cache)
    }
}

impl<K: KubeObject> Param for Watches<K> {
    fn declare(needs: &mut Needs) {
        needs.verbs(Kind::of::<K>(), &["list", "watch"]);
        needs.cache(View::new(Kind::of::<K>(), Scope::All));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self::new(session, session.namespace()))
    }
}
