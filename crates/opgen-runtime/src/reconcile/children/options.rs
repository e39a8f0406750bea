use crate::cluster::seam::Dependents;

/// How [`Owns::apply_with`](crate::Owns::apply_with) departs from a plain apply.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { autoscaled: bool }
/// # fn deployment_for(_: &App) -> Deployment { Deployment::default() }
/// use k8s_openapi::api::apps::v1::Deployment;
/// use opgen_runtime::{ApplyOptions, Owns, Result};
///
/// async fn reconcile(app: Arc<App>, deployments: Owns<Deployment>) -> Result<()> {
///     let mut options = ApplyOptions::new().replace();
///     if app.spec.autoscaled {
///         options = options.hand_over("spec.replicas");
///     }
///     deployments.apply_with(deployment_for(&app), options).await?;
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ApplyOptions {
    pub(super) handed_over: Vec<String>,
    pub(super) replacement: Option<Dependents>,
}

impl ApplyOptions {
    /// The options of a plain apply.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves a field to another controller, such as `spec.replicas` to an autoscaler. `path` has dots
    /// between its names, and cannot lead into a list.
    ///
    /// Your value is used only when the child is created. Once you stop handing the field over, it goes
    /// straight to your value. Neither step resets it to its default.
    pub fn hand_over(mut self, path: &str) -> Self {
        self.handed_over.push(path.to_owned());
        self
    }

    /// If the server refuses a change to an immutable field, deletes the child with its pods, and creates it
    /// again in a later reconcile.
    ///
    /// # Guarantees
    ///
    /// Nothing is deleted unless a dry run shows that the server would accept the new child once the old one
    /// has gone. Each replacement is an Event. A PersistentVolumeClaim, or a StatefulSet whose claims would go
    /// with it, is replaced only with [`Controller::prune_claims`](crate::Controller::prune_claims).
    ///
    /// A field that is handed over keeps its value. A condition of the owner holds that value between the
    /// delete and the create, so that it survives a restart of the operator. The fields of a Secret, and
    /// those of an owner without conditions, are held only in memory.
    ///
    /// # Errors
    ///
    /// The apply that deletes the child fails with an error that is reported as a wait: pass it on with `?`.
    /// A parameter that is limited to names cannot replace, as Kubernetes allows it no dry run of a create.
    pub fn replace(mut self) -> Self {
        self.replacement = Some(Dependents::Deleted);
        self
    }

    /// The same for a workload whose pods go on running, and are adopted by the new one. It fails if that
    /// would not select them.
    pub fn replace_keeping_pods(mut self) -> Self {
        self.replacement = Some(Dependents::Orphaned);
        self
    }
}
