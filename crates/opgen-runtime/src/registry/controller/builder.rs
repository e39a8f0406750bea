use std::{marker::PhantomData, time::Duration};

use serde::Serialize;

use super::spec::Spec;
use crate::{
    decisions::{
        backoff::RetryDelays,
        readiness::{Readiness, judge_once_reported},
    },
    model::{
        error::Error,
        kind::{Kind, KubeObject},
        object::Object,
        partial_status::PartialStatus,
        rule::Rule,
    },
    params::needs::Needs,
    reconcile::settings::Predicate,
    registry::handler::{Handler, StatusOf},
};

/// A reconciler for the kind `K`, with its settings.
///
/// ```
/// # use std::sync::Arc;
/// use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
/// use opgen_runtime::{Controller, Owns, Result};
///
/// async fn reconcile(namespace: Arc<Namespace>, maps: Owns<ConfigMap>) -> Result<()> {
///     Ok(())
/// }
///
/// let controller: Controller<Namespace> = Controller::typed(reconcile).concurrency(4);
/// ```
///
/// # Guarantees
///
/// - An error, a panic or a timeout fails that object's reconcile and no other. So does an object that
///   does not fit `K`.
/// - A status or finalizer meant for a deleted object never reaches a new one of the same name.
/// - An object whose children and status are as they should be causes no write. Only a child
///   with a field that the API server drops is applied once more by each new leader.
///
/// # What it asks of a reconciler
///
/// - A reconciler can be stopped at any `.await`, and can run again when nothing has changed. It must
///   give the same result when it is repeated.
/// - It must not block its thread, or it can stall the probes and the Lease. Give blocking calls to
///   `tokio::task::spawn_blocking`.
#[must_use]
pub struct Controller<K> {
    pub(crate) spec: Spec,
    kind: PhantomData<fn(K)>,
}

impl<K: KubeObject> Controller<K> {
    /// As [`typed`](Self::typed), which is the one to use, but without its check of what `reconcile` returns.
    pub fn new<Params, H: Handler<K, Params>>(reconcile: H) -> Self {
        let mut needs = Needs::new(Kind::of::<K>());
        H::declare(&mut needs);
        let reconcile = Box::new(move |session: &_| reconcile.call(session));
        let mut spec = Spec::new(Kind::of::<K>(), needs, reconcile);
        spec.returns_status = H::RETURNS_STATUS;
        Self {
            spec,
            kind: PhantomData,
        }
    }

    /// Calls `reconcile` when an object, one of its children, or a watched object that it read
    /// changes. Calls for one object never overlap, and each sees the writes of the one before.
    ///
    /// It is not called for an object that is being deleted, nor for the operator's own writes.
    /// It must return the status of `K` itself, `()`, or an [`Outcome`](crate::Outcome) of either.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled", status = "AppStatus")]
    /// # pub struct AppSpec {  }
    /// # #[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize)]
    /// # pub struct AppStatus {  }
    /// use opgen_runtime::{Controller, Result};
    ///
    /// async fn reconcile(app: Arc<App>) -> Result<AppStatus> {
    ///     Ok(AppStatus::default())
    /// }
    ///
    /// let controller = Controller::typed(reconcile);
    /// ```
    pub fn typed<Params, H, const FORM: u8>(reconcile: H) -> Self
    where
        H: Handler<K, Params, Returned: StatusOf<K, FORM>>,
    {
        Self::new(reconcile)
    }

    /// Holds each object with a finalizer until `cleanup` has returned without an error and
    /// without waiting. It takes the same parameters as a reconciler, and may run more than once.
    ///
    /// Children need no cleanup: Kubernetes deletes them with their owner.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "Bucket", namespaced, schema = "disabled")]
    /// # pub struct BucketSpec {  }
    /// # async fn remove_from_cloud(_: &Bucket) -> std::io::Result<()> { Ok(()) }
    /// # async fn reconcile(_: Arc<Bucket>) -> Result<()> { Ok(()) }
    /// use opgen_runtime::{Controller, Result};
    ///
    /// async fn cleanup(bucket: Arc<Bucket>) -> Result<()> {
    ///     remove_from_cloud(&bucket).await?;
    ///     Ok(())
    /// }
    ///
    /// let controller = Controller::typed(reconcile).cleanup(cleanup);
    /// ```
    ///
    /// # Guarantees
    ///
    /// - The finalizer is stored before the reconciler's future is first polled for an object.
    /// - No other operator, and no install that [`only`](Self::only) divides from this one, releases
    ///   the finalizer that this release adds by default.
    /// - A later release that has no cleanup function takes the finalizer off again.
    pub fn cleanup<Params, H: Handler<K, Params>>(mut self, cleanup: H) -> Self {
        H::declare(&mut self.spec.needs);
        self.spec.needs.finalizer();
        self.spec.reconciler.cleanup = Some(Box::new(move |session| cleanup.call(session)));
        self
    }

    /// Names the finalizer of [`cleanup`](Self::cleanup), to take over from an operator that set
    /// one. It is used as it is, so give each install its own. The default is `<plural>.<group>/cleanup` for
    /// the operator's own kinds, and `cleanup.opgen/<operator>` for others.
    pub fn finalizer(mut self, name: &str) -> Self {
        self.spec.settings.finalizer = Some(name.to_owned());
        self
    }

    /// Replaces the built-in judgement of whether a child of kind `C` is ready.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// use k8s_openapi::api::core::v1::{Namespace, PersistentVolumeClaim};
    /// use opgen_runtime::{Controller, Readiness, Result};
    /// # async fn reconcile(_: Arc<Namespace>) -> Result<()> { Ok(()) }
    ///
    /// # fn compiles() {
    /// // This storage class binds a PersistentVolumeClaim only once a pod uses it.
    /// let controller = Controller::typed(reconcile)
    ///     .readiness(|_: &PersistentVolumeClaim| Readiness::Ready);
    /// # }
    /// ```
    pub fn readiness<C: KubeObject>(mut self, check: fn(&C) -> Readiness) -> Self {
        let check = move |child: &Object| match child.decode() {
            Ok(child) => check(&child),
            Err(error) => Readiness::Failed(format!("it cannot be decoded: {error}")),
        };
        let checks = &mut self.spec.settings.readiness;
        checks.push((Kind::of::<C>(), Box::new(check)));
        self
    }

    /// A child of the custom kind `C` is ready for as long as nothing has written a status to it, and is
    /// then judged as usual. For a kind whose controller may be absent, or may report nothing.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "Dashboard", namespaced, schema = "disabled")]
    /// # pub struct DashboardSpec {  }
    /// use k8s_openapi::api::core::v1::Namespace;
    /// use opgen_runtime::{Controller, Owns, Result};
    ///
    /// async fn reconcile(namespace: Arc<Namespace>, dashboards: Owns<Dashboard>) -> Result<()> {
    ///     Ok(())
    /// }
    ///
    /// let controller = Controller::typed(reconcile).ready_until_reported::<Dashboard>();
    /// ```
    ///
    /// Use it only for such a kind: where one is sure to report, the owner would be ready for a moment before.
    /// Of this and [`readiness`](Self::readiness) for one kind, the later call counts.
    pub fn ready_until_reported<C: KubeObject>(mut self) -> Self {
        let check =
            |child: &Object| judge_once_reported(&C::group(&()), &C::kind(&()), &child.value());
        let checks = &mut self.spec.settings.readiness;
        checks.push((Kind::of::<C>(), Box::new(check)));
        self
    }

    /// Sets these fields when a reconcile fails, so that a phase such as `Running` does not outlive
    /// its truth. Fields that `status` does not name keep their values.
    ///
    /// `json!` names just what it has. A struct cannot leave a field out, so it does not name those that
    /// `..Default::default()` fills in: `None`, and a bare `""`, `0`, `false`, empty list or map, or first
    /// variant of an enum.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "Bucket", namespaced, schema = "disabled")]
    /// # pub struct BucketSpec {  }
    /// # async fn reconcile(_: Arc<Bucket>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use opgen_runtime::Controller;
    /// use serde_json::json;
    ///
    /// let controller = Controller::typed(reconcile).status_on_error(json!({"phase": "Failed"}));
    /// ```
    pub fn status_on_error(mut self, status: impl Serialize) -> Self {
        self.spec.settings.status_on_error = PartialStatus::of(&status).map_err(Error::from);
        self
    }

    /// Merges the returned status into a kind whose CRD is not this operator's. Otherwise the status
    /// of such a kind is left alone. Either way the runtime reports on it through Events only.
    pub fn write_status(mut self) -> Self {
        self.spec.writes_foreign_status = true;
        self
    }

    /// Prunes and replaces PersistentVolumeClaims, and the children that take claims with them, like any
    /// other child. That destroys their data.
    pub fn prune_claims(mut self) -> Self {
        self.spec.settings.prunes_claims = true;
        self
    }

    /// Prunes and replaces children of kind `C` although they cannot be made again, and whatever goes with
    /// them.
    ///
    /// Without it, these go only with their owner or by `delete`: children of `create_once`, claims and
    /// whatever takes claims with it, volumes, snapshots, Namespaces and CRDs.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec {  }
    /// # async fn reconcile(_: Arc<App>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use k8s_openapi::api::core::v1::Secret;
    /// use opgen_runtime::Controller;
    ///
    /// // The generated password of a user who is taken out of the spec must go.
    /// let controller = Controller::typed(reconcile).always_prune::<Secret>();
    /// ```
    pub fn always_prune<C: KubeObject>(mut self) -> Self {
        self.spec.settings.always_pruned.push(Kind::of::<C>());
        self
    }

    /// Children of kind `C` go only with their owner, or by `delete`.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec {  }
    /// # async fn reconcile(_: Arc<App>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use k8s_openapi::api::core::v1::Secret;
    /// use opgen_runtime::Controller;
    ///
    /// let controller = Controller::typed(reconcile).never_prune::<Secret>();
    /// ```
    pub fn never_prune<C: KubeObject>(mut self) -> Self {
        self.spec.settings.never_pruned.push(Kind::of::<C>());
        self
    }

    /// A child of [`Manages<C>`](crate::Manages) outlives its owner if `is_retained` holds when that is
    /// deleted.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec { keep_data: bool }
    /// use k8s_openapi::api::core::v1::PersistentVolumeClaim as Claim;
    /// use opgen_runtime::{Controller, Manages, Result};
    ///
    /// async fn reconcile(app: Arc<App>, claims: Manages<Claim>) -> Result<()> {
    ///     Ok(())
    /// }
    ///
    /// # fn compiles() {
    /// let controller = Controller::typed(reconcile).retain_when(|app: &App, _: &Claim| app.spec.keep_data);
    /// # }
    /// ```
    ///
    /// While the owner lives, the child is pruned as any other is. Once retained, it is a `NameConflict` for
    /// every owner, until its annotation `opgen/owner` is removed.
    pub fn retain_when<C: KubeObject>(mut self, is_retained: fn(&K, &C) -> bool) -> Self {
        let retains = move |owner: &Object, child: &Object| {
            Ok(is_retained(&owner.decode_reconciled()?, &child.typed()?))
        };
        let retention = &mut self.spec.settings.retention;
        retention.push((Kind::of::<C>(), Box::new(retains)));
        self
    }

    /// While `is_paused` holds for an object, it is neither reconciled nor are its children repaired or
    /// pruned. `Ready` and `observedGeneration` stay as they were, beside a `Paused` condition.
    /// Cleanup still runs.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec { suspend: bool }
    /// # async fn reconcile(_: Arc<App>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use opgen_runtime::Controller;
    ///
    /// let controller = Controller::typed(reconcile).paused_when(|app: &App| app.spec.suspend);
    /// ```
    pub fn paused_when(mut self, is_paused: impl Fn(&K) -> bool + Send + Sync + 'static) -> Self {
        self.spec.settings.is_paused = Some(predicate(is_paused));
        self
    }

    /// Only the objects for which `is_ours` holds are reconciled. Others get no finalizer, no status
    /// and no Event.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # async fn reconcile(_: Arc<Ingress>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use k8s_openapi::api::networking::v1::Ingress;
    /// use kube::ResourceExt;
    /// use opgen_runtime::Controller;
    ///
    /// # fn compiles() {
    /// let controller = Controller::typed(reconcile)
    ///     .only(|ingress: &Ingress| ingress.annotations().contains_key("example.com/publish"));
    /// # }
    /// ```
    ///
    /// # Guarantees
    ///
    /// - An object that stops being ours keeps its children, its status and our finalizer, and is cleaned
    ///   up when it is deleted.
    /// - The finalizers carry a hash of the Lease's namespace and name. So installs that share a kind each
    ///   clean up only their own objects, and one that is installed again with the same Lease still does.
    pub fn only(mut self, is_ours: impl Fn(&K) -> bool + Send + Sync + 'static) -> Self {
        self.spec.settings.is_ours = Some(predicate(is_ours));
        self
    }

    /// Retries a failed reconcile after `first`, doubling up to `longest`. The defaults are 5 ms and
    /// 1,000 s. What the API server finds forbidden or invalid is still tried every 10 s at least.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec {  }
    /// # async fn reconcile(_: Arc<App>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use std::time::Duration;
    ///
    /// use opgen_runtime::Controller;
    ///
    /// let controller =
    ///     Controller::typed(reconcile).backoff(Duration::from_secs(1), Duration::from_secs(300));
    /// ```
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        // Zero would never double.
        let first = first.max(Duration::from_millis(1));
        let longest = longest.max(first);
        self.spec.settings.retry_delays = RetryDelays { first, longest };
        self
    }

    /// Reconciles at most this many objects at once, whatever `--max-concurrent-reconciles` says.
    pub fn concurrency(mut self, limit: u16) -> Self {
        self.spec.concurrency = Some(limit.max(1).into());
        self
    }

    /// Your word that the reconciler and its cleanup change nothing but Kubernetes objects, and those only
    /// through their parameters. `opgen render` and `opgen plan` run no other controller.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use k8s_openapi::api::core::v1::Namespace;
    /// # async fn reconcile(_: Arc<Namespace>) -> opgen_runtime::Result<()> { Ok(()) }
    /// use opgen_runtime::Controller;
    ///
    /// let controller = Controller::typed(reconcile).dry_run_safe();
    /// ```
    ///
    /// It is off by default, as the runtime cannot see a call to a database, to a cloud or through a client of
    /// your own. With it, a preview really makes those.
    pub fn dry_run_safe(mut self) -> Self {
        self.spec.is_dry_run_safe = true;
        self
    }

    /// Adds a permission for calls made through [`kube::Client`].
    pub fn rule(mut self, rule: Rule) -> Self {
        self.spec.needs.rule(rule);
        self
    }
}

fn predicate<K: KubeObject>(holds: impl Fn(&K) -> bool + Send + Sync + 'static) -> Predicate {
    Box::new(move |object| Ok(holds(&object.decode_reconciled()?)))
}
