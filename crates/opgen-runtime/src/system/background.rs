//! The tasks of one operator that run beside its main loop, such as its watches and its servers.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};

/// An operator may be one part of a longer-lived process, so nothing that it spawns may outlive it.
#[derive(Clone)]
pub(crate) struct Background {
    /// There is no set once the operator has stopped.
    tasks: Arc<Mutex<Option<JoinSet<()>>>>,
}

impl Background {
    pub fn new() -> Self {
        Self {
            tasks: Arc::new(Mutex::new(Some(JoinSet::new()))),
        }
    }

    /// Starts `task`, unless the operator has stopped.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Option<AbortHandle> {
        let mut tasks = self.tasks.lock();
        let tasks = tasks.as_mut()?;
        while tasks.try_join_next().is_some() {}
        Some(tasks.spawn(task))
    }

    /// Aborts every task. The set that it returns can be awaited, to know that all of them have ended.
    pub fn stop(&self) -> JoinSet<()> {
        let mut tasks = self.tasks.lock().take().unwrap_or_default();
        tasks.abort_all();
        tasks
    }
}
