use std::{marker::PhantomData, sync::Arc};

use futures::future::BoxFuture;
use kube::core::object::HasStatus;
use serde::Serialize;

use super::{needs::Needs, param::Param};
use crate::{
    model::{
        error::Result,
        kind::{Kind, KubeObject},
        partial_status::PartialStatus,
    },
    reconcile::{owner::write_progress, session::Session},
};

/// Writes the status of the object being reconciled part-way, so that it outlives a later failure.
///
/// `K` is the controller's own kind. It grants nothing more.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled", status = "AppStatus")]
/// # pub struct AppSpec { version: String }
/// # #[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize)]
/// # pub struct AppStatus { migrated_to: Option<String> }
/// # async fn migrate(_: &App) -> Result<()> { Ok(()) }
/// # async fn roll_out(_: &App) -> Result<()> { Ok(()) }
/// use opgen_runtime::{Progress, Result};
///
/// async fn reconcile(app: Arc<App>, progress: Progress<App>) -> Result<AppStatus> {
///     let mut status = app.status.clone().unwrap_or_default();
///     if status.migrated_to.as_ref() != Some(&app.spec.version) {
///         migrate(&app).await?;
///         status.migrated_to = Some(app.spec.version.clone());
///         progress.write(&status).await?;
///     }
///     roll_out(&app).await?;
///     Ok(status)
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// `Ready` and `observedGeneration` stay as they are. The write causes no reconcile and no conflict
/// with the last one, and nothing is sent if nothing would change.
///
/// The status that the reconciler returns is whole, so give it these fields too.
pub struct Progress<K> {
    session: Arc<Session>,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject + HasStatus<Status: Serialize>> Progress<K> {
    /// Stores the fields that `status` names, and its conditions by type. The others keep their values.
    ///
    /// A changed copy of the stored status, known by its `Ready` condition, names every field. Any other does
    /// not name those that
    /// `..Default::default()` fills in, as with [`status_on_error`](crate::Controller::status_on_error).
    pub async fn write(&self, status: &K::Status) -> Result<()> {
        write(&self.session, PartialStatus::of(status)?)
            .await
            .map(drop)
    }
}

fn write(session: &Session, status: PartialStatus) -> BoxFuture<'_, Result<bool>> {
    Box::pin(write_progress(session, status))
}

impl<K: KubeObject> Param for Progress<K> {
    fn declare(needs: &mut Needs) {
        needs.progress.push(Kind::of::<K>());
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self {
            session: session.clone(),
            kind: PhantomData,
        })
    }
}
