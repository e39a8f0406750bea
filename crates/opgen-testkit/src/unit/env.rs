use std::fs;

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::authentication::v1::UserInfo;
use opgen_common::manifest::objects_in;
use opgen_runtime::{
    KubeObject, Operator,
    unit_testing::{AnyKind, OfflineOperator},
};
use serde_json::{from_value, to_value};

use super::{Call, Failure, Reconciled, Review};
use crate::Result;

/// Runs one reconcile, cleanup or webhook of an operator at a time, in the test's own process. It keeps
/// the objects that it was given and that were written, so each run sees the ones before.
///
/// ```
/// # use std::sync::Arc;
/// use k8s_openapi::api::core::v1::{ConfigMap, Secret};
/// use opgen_runtime::{Controller, Operator, Owns};
/// use opgen_testkit::{Call, Failure, Result, UnitEnv};
/// use serde_json::{from_value, json};
///
/// async fn reconcile(_: Arc<Secret>, maps: Owns<ConfigMap>) -> opgen_runtime::Result<()> {
///     maps.apply(from_value(json!({"metadata": {"name": "index"}}))?).await?;
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result {
/// let mut env = UnitEnv::new(Operator::new("shop").controller(Controller::typed(reconcile)))?;
/// let secret: Secret = from_value(json!({"metadata": {"name": "login"}}))?;
///
/// env.fail::<ConfigMap>(Call::Apply, "index", Failure::Forbidden)?;
/// let run = env.reconcile(&secret).await?;
/// assert_eq!(run.error().map(|it| &*it.reason), Some("Forbidden"));
///
/// let run = env.reconcile(&secret).await?;
/// assert_eq!(run.writes(), ["applied ConfigMap default/index"]);
/// # Ok(())
/// # }
/// ```
///
/// An object without a namespace is in `default`. Where a method takes a `name`, that is `NAMESPACE/NAME`,
/// or a name in the namespace of the object that was reconciled last.
///
/// # Guarantees
///
/// The reconcile is the operator's own: finalizers, limits, pruning, readiness, conditions and Events
/// are decided by the same code as in a cluster.
///
/// # What needs an API server
///
/// There is no API server. Nothing is defaulted or validated, whatever a CRD or a built-in kind would
/// do, and no permission is checked. Field ownership is not modelled: a list is replaced whole, and a child
/// that the test has changed is simply applied again. Test those with [`TestEnv`](crate::TestEnv).
pub struct UnitEnv {
    operator: OfflineOperator,
    user: UserInfo,
}

impl UnitEnv {
    /// The operator's flags have their defaults, and only start-up functions that are marked
    /// `dry_run_safe` run. A value that you give to `Operator::state` takes the place of either.
    pub fn new(operator: Operator) -> Result<Self> {
        Ok(Self {
            operator: OfflineOperator::new(operator).map_err(plain)?,
            user: UserInfo::default(),
        })
    }

    /// The first object of kind `K` in a YAML file of the project, converted if it has another version.
    pub fn read<K: KubeObject>(&self, path: &str) -> Result<K> {
        let reading = || {
            let objects = objects_in(&fs::read_to_string(path)?).map_err(anyhow::Error::msg)?;
            let kind = K::kind(&());
            let Some(object) = objects.into_iter().find(|object| object["kind"] == *kind) else {
                bail!("it has no {kind}");
            };
            Ok(from_value(
                self.operator
                    .convert(object, &AnyKind::of::<K>())
                    .map_err(plain)?,
            )?)
        };
        reading().with_context(|| format!("cannot read {path}"))
    }

    /// Makes an object exist, or changes it, with its status if it has one. Returns it with its uid.
    pub fn given<K: KubeObject>(&mut self, object: &K) -> Result<K> {
        let given = self.operator.give(&AnyKind::of::<K>(), to_value(object)?);
        Ok(from_value(given.map_err(plain)?)?)
    }

    /// The same for a child that an earlier reconcile of `owner` is to have made.
    pub fn given_child<K: KubeObject, C: KubeObject>(&mut self, owner: &K, child: &C) -> Result<C> {
        let owner_kind = AnyKind::of::<K>();
        let kind = AnyKind::of::<C>();
        let given = self
            .operator
            .give_child((&owner_kind, to_value(owner)?), (&kind, to_value(child)?));
        Ok(from_value(given.map_err(plain)?)?)
    }

    /// Applies `object` as [`given`](Self::given) does, and reconciles it once. It keeps its status from
    /// the run before, unless it has one.
    ///
    /// A reconcile that fails is no `Err`: see [`Reconciled::error`].
    pub async fn reconcile<K: KubeObject>(&mut self, object: &K) -> Result<Reconciled<K>> {
        self.run(object, false).await
    }

    /// Deletes `object`, which holds the controller's finalizers, and runs its cleanup once.
    pub async fn cleanup<K: KubeObject>(&mut self, object: &K) -> Result<Reconciled<K>> {
        self.run(object, true).await
    }

    /// It fails, and lists what there is, if there is no such object.
    pub fn get<K: KubeObject>(&self, name: &str) -> Result<K> {
        let found = self.operator.get(&AnyKind::of::<K>(), name);
        Ok(from_value(found.map_err(plain)?)?)
    }

    /// Those of all namespaces, in order.
    pub fn list<K: KubeObject>(&self) -> Result<Vec<K>> {
        let all = self.operator.list(&AnyKind::of::<K>()).map_err(plain)?;
        Ok(from_value(all.into())?)
    }

    /// Takes an object away at once, as if somebody had deleted it.
    pub fn remove<K: KubeObject>(&mut self, name: &str) -> Result {
        self.operator
            .remove(&AnyKind::of::<K>(), name)
            .map_err(plain)
    }

    /// A child counts as ready until its spec changes. A workload, a Job, a Pod, a claim or a load balancer
    /// also gets the status that says so.
    pub fn mark_ready<K: KubeObject>(&mut self, name: &str) -> Result {
        self.operator
            .mark_ready(&AnyKind::of::<K>(), name)
            .map_err(plain)
    }

    /// Makes a call fail throughout the next run, which is an `Err` if it never makes that call.
    pub fn fail<K: KubeObject>(&mut self, call: Call, name: &str, failure: Failure) -> Result {
        self.operator
            .fail(call, &AnyKind::of::<K>(), name, failure.status()?)
            .map_err(plain)
    }

    /// From now on, an optional parameter of that kind is `None`.
    pub fn uninstall<K: KubeObject>(&mut self) {
        self.operator.uninstall(AnyKind::of::<K>());
    }

    /// What `Logs` reads from the pod of that name.
    pub fn set_log(&mut self, pod: &str, log: &str) {
        self.operator.set_log(pod, log);
    }

    /// How every command of `Exec` ends in the pod of that name. `output` is its standard output, or
    /// after a failure its standard error.
    pub fn set_command_result(&mut self, pod: &str, exit_code: i32, output: &str) {
        self.operator.set_command_result(pod, exit_code, output);
    }

    /// What a `kube::Client` parameter gets. Without one, each of its requests fails.
    pub fn set_client(&mut self, client: kube::Client) {
        self.operator.set_client(client);
    }

    /// Who the webhooks are told has made the request.
    pub fn set_user(&mut self, user: UserInfo) {
        self.user = user;
    }

    /// Calls the defaulting and then the validating webhook of `K`, as for a create. It stores nothing.
    pub async fn admit_create<K: KubeObject>(&mut self, object: &K) -> Result<Review<K>> {
        self.admit(None, Some(object)).await
    }

    /// The same for an update.
    pub async fn admit_update<K: KubeObject>(&mut self, old: &K, new: &K) -> Result<Review<K>> {
        self.admit(Some(old), Some(new)).await
    }

    /// The same for a delete.
    pub async fn admit_delete<K: KubeObject>(&mut self, object: &K) -> Result<Review<K>> {
        self.admit(Some(object), None).await
    }

    /// Another version of `object`, through the conversion webhooks.
    pub fn convert<To: KubeObject>(&self, object: &impl KubeObject) -> Result<To> {
        let converted = self
            .operator
            .convert(to_value(object)?, &AnyKind::of::<To>());
        Ok(from_value(converted.map_err(plain)?)?)
    }

    async fn run<K: KubeObject>(&mut self, object: &K, is_deleted: bool) -> Result<Reconciled<K>> {
        let kind = AnyKind::of::<K>();
        let object = to_value(object)?;
        Reconciled::new(
            self.operator
                .reconcile(&kind, object, is_deleted)
                .await
                .map_err(plain)?,
        )
    }

    async fn admit<K: KubeObject>(
        &mut self,
        old: Option<&K>,
        new: Option<&K>,
    ) -> Result<Review<K>> {
        let objects = [
            old.map(to_value).transpose()?,
            new.map(to_value).transpose()?,
        ];
        let kind = AnyKind::of::<K>();
        let user = self.user.clone();
        Review::new(
            self.operator
                .review(&kind, objects, user)
                .await
                .map_err(plain)?,
        )
    }
}

fn plain(error: opgen_runtime::Error) -> anyhow::Error {
    anyhow!("{error}")
}
