use std::sync::Arc;

use kube::{api::ObjectMeta, core::PartialObjectMeta};

use crate::model::kind::KubeObject;

/// An object of kind `K` that was read from the cluster: a `K`, an `Arc<K>` or a `PartialObjectMeta<K>`.
///
/// A write that is aimed at it never reaches a new object of the same name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which `{K}` is meant",
    note = "pass the object itself, as a handle returned it, so that the write is pinned to its uid"
)]
pub trait Target<K>: sealed::Sealed<K> {}

impl<K: KubeObject> Target<K> for K {}
impl<K: KubeObject> Target<K> for Arc<K> {}
impl<K: KubeObject> Target<K> for PartialObjectMeta<K> {}

pub(super) mod sealed {
    pub trait Sealed<K>: Sync {
        /// Its metadata, and the whole object if it has that.
        fn parts(&self) -> (&super::ObjectMeta, Option<&K>);
    }
}

impl<K: KubeObject> sealed::Sealed<K> for K {
    fn parts(&self) -> (&ObjectMeta, Option<&K>) {
        (self.meta(), Some(self))
    }
}

impl<K: KubeObject> sealed::Sealed<K> for Arc<K> {
    fn parts(&self) -> (&ObjectMeta, Option<&K>) {
        (K::meta(self), Some(self))
    }
}

impl<K: KubeObject> sealed::Sealed<K> for PartialObjectMeta<K> {
    fn parts(&self) -> (&ObjectMeta, Option<&K>) {
        (&self.metadata, None)
    }
}
