use std::{marker::PhantomData, sync::Arc};

use super::{
    needs::Needs,
    param::{Param, TaskParam},
};
use crate::{
    model::{
        error::Result,
        kind::{Kind, KubeObject},
        object::Key,
    },
    reconcile::{caller::Caller, session::Session},
};

/// Asks for a reconcile of an object of kind `K`, for a cause that no watch shows. It grants nothing.
///
/// ```
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "Repository", namespaced, schema = "disabled")]
/// # pub struct RepositorySpec {}
/// # async fn next_push() -> Result<(String, String)> { std::future::pending().await }
/// use opgen_runtime::{Result, Task, Trigger};
///
/// async fn follow_pushes(repositories: Trigger<Repository>) -> Result<()> {
///     loop {
///         let (namespace, name) = next_push().await?;
///         repositories.wake(&namespace, &name);
///     }
/// }
///
/// let task = Task::on_leader(follow_pushes);
/// ```
///
/// # Guarantees
///
/// A reconcile begins after the call, even if one is under way. Many calls may share one. If `K` has no
/// controller, the operator does not start and `opgen gen` fails.
///
/// # Several replicas
///
/// Only the leader reconciles, so on another replica it does nothing. A new leader reconciles every object.
pub struct Trigger<K> {
    caller: Caller,
    kind: PhantomData<fn() -> K>,
}

impl<K: KubeObject> Trigger<K> {
    /// Returns false if this replica does not lead, or knows no such object. The namespace of a
    /// cluster-scoped kind is ignored.
    pub fn wake(&self, namespace: &str, name: &str) -> bool {
        let kind = Kind::of::<K>();
        let key = Key::new(if kind.namespaced { namespace } else { "" }, name);
        self.caller.cluster().wake(&kind, Some(&key))
    }

    /// Every object of the kind. Returns false if this replica does not lead.
    pub fn wake_all(&self) -> bool {
        self.caller.cluster().wake(&Kind::of::<K>(), None)
    }
}

impl<K> Clone for Trigger<K> {
    fn clone(&self) -> Self {
        let caller = self.caller.clone();
        let kind = PhantomData;
        Self { caller, kind }
    }
}

impl<K: KubeObject> Param for Trigger<K> {
    fn declare(needs: &mut Needs) {
        needs.triggers.push(Kind::of::<K>());
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl<K: KubeObject> TaskParam for Trigger<K> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let caller = caller.clone();
        let kind = PhantomData;
        Ok(Self { caller, kind })
    }
}
