use parking_lot::Mutex;
use tokio::time::Instant;

/// Until when this replica may write.
#[derive(Default)]
pub(crate) struct Leadership(Mutex<Option<Instant>>);

impl Leadership {
    pub fn is_held(&self) -> bool {
        self.deadline().is_some()
    }

    /// `None` once it has passed.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.0.lock().filter(|deadline| Instant::now() < *deadline)
    }

    pub(super) fn set_deadline(&self, deadline: Option<Instant>) {
        *self.0.lock() = deadline;
    }
}
