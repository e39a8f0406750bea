//! The settings that make a controller's role, its caches or its triggers smaller.

use std::sync::Arc;

use kube::core::Selector;

use super::builder::Controller;
use crate::{
    model::{
        kind::{Kind, KubeObject},
        limit::Limit,
        object::Object,
    },
    params::KindParam,
    system::panics::caught_now,
};

impl<K: KubeObject> Controller<K> {
    /// Narrows the parameter `P`: its rules in the role, its watch, and what its handle will ask for.
    ///
    /// A handle that is limited to one namespace looks there, and not in the object's. Anything outside
    /// the limit fails with the reason `OutOfScope`.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec {  }
    /// use k8s_openapi::api::core::v1::Secret;
    /// use opgen_runtime::{Controller, Follows, Limit, Result};
    ///
    /// async fn reconcile(app: Arc<App>, secrets: Follows<Secret>) -> Result<()> {
    ///     let licence = secrets.get("licence").await?;
    ///     Ok(())
    /// }
    ///
    /// # fn compiles() {
    /// let controller = Controller::typed(reconcile)
    ///     .limit::<Follows<Secret>>(Limit::own_namespace().named(&["licence"]));
    /// # }
    /// ```
    ///
    /// Under a role that is limited to names, Kubernetes lets a parameter watch only one name at a time, so it
    /// opens a watch for each.
    pub fn limit<P: KindParam>(mut self, limit: Limit) -> Self {
        self.spec
            .settings
            .access
            .limits
            .push((P::param_type(), limit));
        self
    }

    /// [`Watches<W>`](crate::Watches) caches only the objects whose labels match, and finds no others.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec {  }
    /// use k8s_openapi::api::core::v1::Pod;
    /// use kube::core::Selector;
    /// use opgen_runtime::{Controller, Result, Watches};
    ///
    /// async fn reconcile(app: Arc<App>, pods: Watches<Pod>) -> Result<()> {
    ///     Ok(())
    /// }
    ///
    /// # fn compiles() {
    /// let controller = Controller::typed(reconcile)
    ///     .watch_labels::<Pod>(Selector::from_iter([("app.kubernetes.io/name", "nginx")]))
    ///     .watch_fields::<Pod>("status.phase!=Succeeded")
    ///     .changes_matter(|old: &Pod, new: &Pod| old.status != new.status);
    /// # }
    /// ```
    pub fn watch_labels<W: KubeObject>(mut self, selector: Selector) -> Self {
        self.spec
            .label_selectors
            .push((Kind::of::<W>(), selector.to_string()));
        self
    }

    /// The same for a field selector, as `kubectl get --field-selector` takes it.
    pub fn watch_fields<W: KubeObject>(mut self, selector: &str) -> Self {
        self.spec
            .field_selectors
            .push((Kind::of::<W>(), selector.to_owned()));
        self
    }

    /// A change to an object of kind `W` causes a reconcile only if `matters` holds for its old and new
    /// version. `W` is the controller's own kind, or that of an `Owns`, `Manages` or `Watches`.
    ///
    /// An object that comes, goes or starts being deleted always causes one, and so does a new
    /// generation of the controller's own kind, and a change to its finalizers or to what
    /// [`paused_when`](Self::paused_when) or [`only`](Self::only) say of it.
    ///
    /// What you filter out, such as a child's drift, is acted on in the next reconcile. `matters` runs on the
    /// watch, so keep it quick.
    pub fn changes_matter<W: KubeObject>(mut self, matters: fn(&W, &W) -> bool) -> Self {
        let filter = move |old: &Object, new: &Object| match (old.decode(), new.decode()) {
            (Ok(old), Ok(new)) => caught_now(|| matters(&old, &new)).unwrap_or_else(|_| {
                // Its text may hold a Secret's value, and no reconcile is here to redact it.
                tracing::error!(
                    "the filter of changes to {} {} panicked",
                    W::kind(&()),
                    new.meta().name.as_deref().unwrap_or_default()
                );
                true
            }),
            _ => true,
        };
        let filters = &mut self.spec.settings.change_filters;
        filters.push((Kind::of::<W>(), Arc::new(filter)));
        self
    }
}
