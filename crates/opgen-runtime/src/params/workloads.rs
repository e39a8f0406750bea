//! What [`Owns`] can do for Jobs and StatefulSets alone.

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::{apps::v1::StatefulSet, batch::v1::Job, core::v1::PersistentVolumeClaim};
use serde::Serialize;
use serde_json::{Value, to_value};

use super::{edits::Edits, owns::Owns};
use crate::{
    model::error::Result,
    reconcile::children::{self, ApplyOptions},
};

impl Owns<Job> {
    /// Runs `job` once for this `input`, and returns whether it has completed. The Job's name gets a hash
    /// of `input`, and the owner a condition of type `condition` that records the result.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec { version: String }
    /// # fn migration_for(_: &App) -> Job { Job::default() }
    /// use k8s_openapi::api::batch::v1::Job;
    /// use opgen_runtime::{Outcome, Owns, Result};
    ///
    /// async fn reconcile(app: Arc<App>, jobs: Owns<Job>) -> Result<Outcome> {
    ///     if !jobs.run_once("Migrated", &app.spec.version, migration_for(&app)).await? {
    ///         return Ok(Outcome::waiting((), "the migration"));
    ///     }
    ///     Ok(Outcome::done(()))
    /// }
    /// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
    /// ```
    ///
    /// # Guarantees
    ///
    /// - A Job that was seen to complete does not run again, whether its TTL or somebody removes it, nor for an
    ///   owner that is restored from a backup. The TTL is set only once the owner has the record.
    /// - A Job is not pruned before that, and one that has failed stays until `input` changes or somebody
    ///   deletes it.
    /// - On a kind that is not the operator's own, the Job is the only record, and never gets its TTL.
    ///
    /// Only the latest input is remembered. A new one deletes the Job of the last, finished or not, and waits
    /// until its pods have gone. Whoever can list Jobs sees the hash, so `input` is a version or the like, and
    /// never a password.
    pub async fn run_once(
        &self,
        condition: &str,
        input: &(impl Serialize + Sync + ?Sized),
        job: Job,
    ) -> Result<bool> {
        let key = self.children.named(&job.metadata);
        let has_completed = self
            .run_job(condition, to_value(input)?, to_value(job)?)
            .await;
        self.children.note_writing(&key, has_completed)
    }

    fn run_job<'a>(
        &'a self,
        condition: &'a str,
        input: Value,
        job: Value,
    ) -> BoxFuture<'a, Result<bool>> {
        children::run_once(&self.children, condition, input, job).boxed()
    }
}

impl Owns<StatefulSet> {
    /// As [`apply_with`](Self::apply_with), but a larger size in `volumeClaimTemplates` grows the existing
    /// claims, and then replaces the StatefulSet with no pod restarted.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
    /// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
    /// # pub struct AppSpec {  }
    /// # fn set_for(_: &App) -> StatefulSet { StatefulSet::default() }
    /// use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::PersistentVolumeClaim};
    /// use opgen_runtime::{ApplyOptions, Edits, Owns, Result};
    ///
    /// async fn reconcile(
    ///     app: Arc<App>,
    ///     sets: Owns<StatefulSet>,
    ///     claims: Edits<PersistentVolumeClaim>,
    /// ) -> Result<()> {
    ///     sets.apply_growing(set_for(&app), &claims, ApplyOptions::new()).await?;
    ///     Ok(())
    /// }
    /// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
    /// ```
    ///
    /// # Guarantees
    ///
    /// A smaller size fails with the reason `VolumeCannotShrink`, and changes nothing. No claim grows unless a
    /// dry run shows that the server would accept the new StatefulSet, and a change to another immutable field
    /// still needs [`ApplyOptions::replace`]. If a claim cannot grow, as its storage class does not allow it,
    /// the StatefulSet stays as it is.
    ///
    /// The storage driver resizes each volume afterwards, and reports that on its claim.
    pub async fn apply_growing(
        &self,
        desired: StatefulSet,
        claims: &Edits<PersistentVolumeClaim>,
        options: ApplyOptions,
    ) -> Result<StatefulSet> {
        let key = self.children.named(&desired.metadata);
        let applying =
            children::apply_growing(&self.children, &claims.scope, to_value(desired)?, options);
        let applied = applying.boxed().await.and_then(|set| set.typed());
        self.children.note_writing(&key, applied)
    }
}
