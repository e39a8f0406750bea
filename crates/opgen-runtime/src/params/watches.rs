use std::{marker::PhantomData, sync::Arc};

use kube::core::Selector;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param, TaskParam},
};
use crate::{
    cluster::{
        cache::Cache,
        seam::{Query, Scope, View},
    },
    model::{
        error::{Class, Error, Result},
        kind::KubeObject,
        object::Object,
        param_type::ParamType,
    },
    reconcile::{
        caller::Caller, handle_scope::HandleScope, location::require_watched, session::Session,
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
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// - No change is missed between a read and the end of the reconcile.
/// - The cache can lag behind the API server. So before a child is deleted, or a cleanup lets its object go,
///   what was read is compared with the server.
/// - While the kind cannot be listed, a call fails with the reason `Unavailable`. Reconciles that make none
///   go on.
///
/// # Memory
///
/// The cache holds every object of the kind. To hold fewer, see
/// [`Controller::watch_labels`](crate::Controller::watch_labels). To hold only their metadata, take
/// `Watches<PartialObjectMeta<K>>`. For Secrets, prefer [`Follows`](crate::Follows).
pub struct Watches<K> {
    reader: Reader,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Watches<K> {
    /// The object of that name, in the namespace of the object being reconciled.
    pub fn get(&self, name: &str) -> Result<Option<K>> {
        self.reader.scope.decoded(name, self.reader.get(name))
    }

    /// The objects in the namespace of the object being reconciled; all of them if either kind is
    /// cluster-scoped. One that does not decode is left out: the reconcile then deletes nothing, and its
    /// status names that object.
    pub fn list(&self) -> Result<Vec<K>> {
        self.list_matching(Selector::default())
    }

    /// Those of them that have all these labels. Other objects cause no reconcile.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec {  }
    /// use k8s_openapi::api::core::v1::Pod;
    /// use kube::{ResourceExt, core::PartialObjectMeta};
    /// use opgen_runtime::{Result, Watches};
    ///
    /// async fn reconcile(app: Arc<App>, pods: Watches<PartialObjectMeta<Pod>>) -> Result<()> {
    ///     let ours = pods.list_labelled([("app", app.name_any())])?;
    ///     tracing::info!("{} pods", ours.len());
    ///     Ok(())
    /// }
    /// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
    /// ```
    pub fn list_labelled(
        &self,
        labels: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Vec<K>> {
        let labels = labels
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()));
        self.list_matching(Selector::from_iter(labels))
    }

    /// The same for any selector, such as a `LabelSelector` of the spec after `try_into`.
    pub fn list_matching(&self, selector: Selector) -> Result<Vec<K>> {
        let found = self
            .reader
            .scope
            .note_reading("", self.reader.list(selector))?;
        let decoded = found.iter().filter_map(|object| {
            let decoded = object.typed();
            decoded
                .map_err(|error| self.reader.note_undecodable(object, error))
                .ok()
        });
        Ok(decoded.collect())
    }

    /// The same handle for another watched namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self::new(self.reader.scope.in_namespace(namespace))
    }

    fn new(scope: HandleScope) -> Self {
        let view = View::new(scope.kind().clone(), Self::scope());
        Self {
            reader: Reader { scope, view },
            kind: PhantomData,
        }
    }

    fn scope() -> Scope {
        if K::metadata_api() {
            Scope::Metadata
        } else {
            Scope::All
        }
    }
}

/// The handle without its type.
struct Reader {
    scope: HandleScope,
    view: View,
}

impl Reader {
    fn get(&self, name: &str) -> Result<Option<Arc<Object>>> {
        let key = self.scope.key(name)?;
        let query = Query::of(key.clone());
        let found = self.depend_on(&query)?.get(&key);
        self.scope
            .caller
            .note_watched(&self.view, query, found.as_slice());
        Ok(found)
    }

    fn list(&self, labels: Selector) -> Result<Vec<Arc<Object>>> {
        let extent = self.scope.list_extent()?;
        let query = Query { extent, labels };
        let mut found = self.depend_on(&query)?.list(query.extent.namespace());
        found.retain(|object| query.selects(object));
        self.scope.caller.note_watched(&self.view, query, &found);
        Ok(found)
    }

    fn note_undecodable(&self, object: &Object, mut error: Error) {
        let caller = &self.scope.caller;
        // A change to that object runs the reconcile again, so there is no need to poll.
        error.class = Class::Terminal;
        if caller.session().is_none() {
            tracing::warn!("{}", caller.redact(&error.message));
        }
        let _ = caller.note_reading::<()>(&self.view.kind, &object.key, Err(error));
    }

    /// Registers before the caller reads, so that no change falls between the two.
    fn depend_on(&self, query: &Query) -> Result<&Cache> {
        let cluster = &self.scope.cluster;
        let cache = cluster.cache(&self.view)?;
        require_watched(cache, &query.extent)?;
        cluster.depend_on(&self.view, query.clone())?;
        Ok(cache)
    }
}

impl<K: KubeObject> KindParam for Watches<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Watches<K> {
    fn declare(needs: &mut Needs) {
        let used = Use::new(Self::param_type()).verbs("", &["list", "watch"]);
        needs.add(used.cache(Self::scope()));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl<K: KubeObject> TaskParam for Watches<K> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        Ok(Self::new(HandleScope::new(
            caller.clone(),
            Self::param_type(),
        )))
    }
}
