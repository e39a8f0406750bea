//! Lets code that is handed no redactor, such as the log, reach that of the work in progress.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::redactor::{Knowledge, Redactor};

tokio::task_local! {
    static CURRENT: RedactorHandle;
}

/// It does not keep its redactor alive, as a client that holds one may outlive its reconcile.
#[derive(Clone)]
pub(crate) struct RedactorHandle(Weak<Mutex<Knowledge>>);

impl Redactor {
    pub fn handle(&self) -> RedactorHandle {
        RedactorHandle(Arc::downgrade(&self.0))
    }

    /// That of the reconcile, task or review that is calling, if one is.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(RedactorHandle::get).ok().flatten()
    }
}

impl RedactorHandle {
    /// What the result learns, the original knows too.
    pub fn get(&self) -> Option<Redactor> {
        self.0.upgrade().map(Redactor)
    }

    /// Makes it the current redactor while `work` runs.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }
}
