use std::{marker::PhantomData, sync::Arc};

use futures::future::BoxFuture;
use serde_json::Value;

use super::{
    needs::{Needs, Use},
    param::{KindParam, Param},
};
use crate::{
    cluster::seam::Scope,
    model::{
        error::{Class, Result},
        kind::KubeObject,
        object::Object,
        param_type::ParamType,
    },
    reconcile::{
        children::{self, ApplyOptions, Children, Mode},
        session::Session,
    },
};

/// The children of kind `K` of the object being reconciled.
///
/// Grants `create`, `delete`, `get`, `list`, `patch` and `watch`, and for claims also `list` on Events. Only
/// objects with this operator's label are cached. Every child that a reconcile applies, reads or keeps counts towards the
/// owner's `Ready` condition; the others are pruned if the reconcile runs to its end.
///
/// Children live in their owner's namespace. A cluster-scoped owner names one, in the child's
/// metadata or with [`in_namespace`](Self::in_namespace).
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec {  }
/// # fn deployment_for(_: &App) -> Deployment { Deployment::default() }
/// # fn migration_for(_: &App) -> Job { Job::default() }
/// use k8s_openapi::api::{apps::v1::Deployment, batch::v1::Job};
/// use opgen_runtime::{Outcome, Owns, Result};
///
/// async fn reconcile(
///     app: Arc<App>,
///     jobs: Owns<Job>,
///     deployments: Owns<Deployment>,
/// ) -> Result<Outcome> {
///     let migration = jobs.apply(migration_for(&app)).await?;
///     if !jobs.is_ready(&migration) {
///         return Ok(Outcome::waiting((), "the migration"));
///     }
///     deployments.apply(deployment_for(&app)).await?;
///     Ok(Outcome::done(()))
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// - An object that is found to be somebody else's is neither changed nor deleted. One that this
///   operator applied and that has no controller is adopted.
/// - A write meant for a deleted child never brings it back or reaches a new one of the same name.
/// - No child is deleted, or taken back to an older spec, on the word of a cache. Every prune is an
///   Event.
/// - The fields of a child's former writer, such as the operator that this one replaces, go unless
///   they are applied, immutable, assigned by the cluster or `spec.replicas`.
/// - Fields that others add to a child stay, except entries of an atomic list that you set; that reset is
///   an Event. Applied fields that others change are repaired, more and more slowly if they keep changing them.
/// - What cannot be made again is never pruned or replaced, unless you call
///   [`Controller::always_prune`](crate::Controller::always_prune), which lists what that is.
/// - A child that is refused is reported, whatever becomes of the error.
///
/// `Ok` says that the reconcile ran to its end. To stop early, return
/// [`Outcome::waiting`](crate::Outcome::waiting). Of a child's metadata only the name, namespace, labels,
/// annotations and finalizers are applied. Its status and its nulls are left out.
/// Reads come from a cache, which shows the last reconcile's writes but can lag behind those of others.
pub struct Owns<K> {
    pub(super) children: Children,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Owns<K> {
    pub(super) fn new(children: Children) -> Self {
        let kind = PhantomData;
        Self { children, kind }
    }

    /// Creates or updates a child by server-side apply, and returns it as the server has it.
    ///
    /// Nothing is sent if `desired` is what was last applied and nobody has changed those fields.
    /// Fails, and touches nothing, if the name is taken by an object that is not this owner's.
    pub async fn apply(&self, desired: K) -> Result<K> {
        self.apply_with(desired, ApplyOptions::new()).await
    }

    /// The same, but it can leave a field to an autoscaler, or replace the child when an immutable field
    /// changes.
    pub async fn apply_with(&self, desired: K, options: ApplyOptions) -> Result<K> {
        self.write(desired, Mode::Apply(options)).await
    }

    /// Applies each child, though some are refused, and returns them as the server has them. So one that was
    /// refused is as it was before, and is not ready, or it is left out if it does not exist.
    ///
    /// The reconcile goes on, so what it no longer asks for is still pruned. It then fails with the refusals.
    /// A loop over `apply(..).await?` would stop at the first, and leave a revoked binding in place.
    ///
    /// ```
    /// use k8s_openapi::api::rbac::v1::RoleBinding;
    /// use opgen_runtime::{Owns, Result};
    /// # fn binding_for(_: &String) -> RoleBinding { RoleBinding::default() }
    ///
    /// async fn grant(users: &[String], bindings: &Owns<RoleBinding>) -> Result<()> {
    ///     bindings.apply_all(users.iter().map(binding_for)).await?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// It fails if the reconcile has to start again, and for any refusal in a cleanup function, which would
    /// otherwise let its object go. Pass that on with `?`.
    pub fn apply_all<Desired: IntoIterator<Item = K>>(
        &self,
        children: Desired,
    ) -> impl Future<Output = Result<Vec<K>>> + Send + use<'_, K, Desired> {
        // Collected first, so that the future does not hold the author's iterator, which need not be `Send`.
        let children = Vec::from_iter(children);
        async move {
            let mut applied = Vec::new();
            let mut first_refusal = None;
            for desired in children {
                let key = self.children.named(desired.meta());
                match self.apply(desired).await {
                    Ok(child) => applied.push(child),
                    Err(error) if error.class == Class::Stale => return Err(error),
                    // The reconcile has noted it. What the author builds from the result must not take the
                    // child for absent.
                    Err(error) => {
                        let existing = self.children.existing(&key);
                        applied.extend(existing.and_then(|child| child.typed().ok()));
                        first_refusal.get_or_insert(error);
                    }
                }
            }
            if let Some(refusal) = first_refusal.filter(|_| self.children.owner_is_deleted()) {
                return Err(refusal);
            }
            Ok(applied)
        }
    }

    /// Creates a child if there is none, and otherwise returns the existing one unchanged. For
    /// generated passwords and the like.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::Secret;
    /// use opgen_runtime::{Owns, Result, random_password};
    ///
    /// async fn password(secrets: &Owns<Secret>) -> Result<Secret> {
    ///     let mut secret = Secret::default();
    ///     secret.metadata.name = Some("database-password".to_owned());
    ///     secret.string_data = Some([("password".to_owned(), random_password()?)].into());
    ///     secrets.create_once(secret).await
    /// }
    /// ```
    ///
    /// Use the result, not `desired`. The child is never repaired or pruned: it goes with its owner, or by
    /// [`delete`](Self::delete). One that somebody deletes is created again, with new data.
    pub async fn create_once(&self, desired: K) -> Result<K> {
        self.write(desired, Mode::CreateOnce).await
    }

    async fn write(&self, desired: K, mode: Mode) -> Result<K> {
        let key = self.children.named(desired.meta());
        let written = match serde_json::to_value(desired) {
            Ok(desired) => apply(&self.children, desired, mode).await,
            Err(error) => Err(error.into()),
        };
        self.children
            .note_writing(&key, written.and_then(|child| child.typed()))
    }

    /// Reads a child from the cache, which also keeps it from being pruned.
    ///
    /// If this finds nothing but a later [`apply`](Self::apply) discovers that the child exists
    /// after all, the reconcile starts again instead of overwriting it.
    pub fn get(&self, name: &str) -> Result<Option<K>> {
        self.children.scope.decoded(name, self.children.get(name))
    }

    /// Reads all of the owner's children of this kind, which also keeps them from being pruned.
    pub fn list(&self) -> Result<Vec<K>> {
        let decode =
            |children: Vec<Arc<Object>>| children.iter().map(|child| child.typed()).collect();
        self.children
            .scope
            .note_reading("", self.children.list().and_then(decode))
    }

    /// Keeps a child from being pruned without changing it.
    pub fn keep(&self, name: &str) -> Result<()> {
        self.children
            .scope
            .note_reading(name, self.children.get(name).map(drop))
    }

    /// Starts deleting a child, if the owner has one of that name. [`get`](Self::get) returns
    /// `None` in a later reconcile once it is gone.
    ///
    /// Fails if the owner, or something else that this reconcile read from a cache, has changed on
    /// the server. Pass that error on with `?`, and the reconcile starts again.
    pub async fn delete(&self, name: &str) -> Result<()> {
        children::delete(&self.children, name).await
    }

    /// Whether a child that this handle returned is ready, as the `Ready` condition judges it.
    pub fn is_ready(&self, child: &K) -> bool {
        children::is_ready(&self.children, child.meta())
    }

    /// The same handle for another namespace. Only a cluster-scoped owner can own children there.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self::new(self.children.in_namespace(namespace))
    }
}

/// Boxed and not generic, so that the author's crate does not compile this future on every edit.
fn apply(children: &Children, desired: Value, mode: Mode) -> BoxFuture<'_, Result<Arc<Object>>> {
    Box::pin(children::apply_and_mark(children, desired, mode))
}

impl<K: KubeObject> KindParam for Owns<K> {
    fn param_type() -> ParamType {
        ParamType::new::<Self, K>()
    }
}

impl<K: KubeObject> Param for Owns<K> {
    fn declare(needs: &mut Needs) {
        let used = Use::new(Self::param_type()).verbs("", &children::VERBS);
        needs.add(used.cache(Scope::Children));
        // OwnerReferencesPermissionEnforcement asks this of whoever sets `blockOwnerDeletion`.
        needs.verbs_on_owner("/finalizers", &["update"], "Owner references on children");
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self::new(Children::new(
            session,
            Self::param_type(),
            Scope::Children,
        )))
    }
}
