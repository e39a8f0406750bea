//! How a reconcile ended, for a unit test or a preview. A live one tells that in its status.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use crate::model::{
    error::{Class, Error},
    outcome::Outcome,
};

#[derive(Default)]
pub(crate) struct Conclusion {
    pub state: ReconcileState,
    /// Whether it is done, but a child is not ready or the author says that the object is not.
    pub is_unready: bool,
    /// Whether it has failed only because it worked from an outdated copy, or its object has gone.
    pub is_moot: bool,
    /// The delay after which the author asked to be run again.
    pub requeue_after: Option<Duration>,
    /// The uids of the children that went because the author no longer asks for them.
    pub pruned: Vec<Arc<str>>,
}

/// How the reconcile ended. The texts in it have not been redacted.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum ReconcileState {
    /// The object is somebody else's, or is being deleted and holds none of our finalizers.
    #[default]
    Skipped,
    Paused,
    Done,
    /// It waits for what this text names.
    Waiting(String),
    Failed {
        reason: String,
        message: String,
        is_terminal: bool,
    },
}

impl Conclusion {
    pub(super) fn note_outcome(&mut self, outcome: &Outcome<Value>) {
        self.state = outcome
            .waiting_for
            .clone()
            .map_or(ReconcileState::Done, ReconcileState::Waiting);
        self.requeue_after = outcome.requeue_after;
    }
}

impl ReconcileState {
    pub(super) fn of(error: &Error) -> Self {
        if error.class == Class::Waiting {
            return Self::Waiting(error.awaited().to_owned());
        }
        let reason = error.details.reason.as_deref().unwrap_or(error.reason);
        Self::Failed {
            reason: reason.to_owned(),
            message: error.message.clone(),
            is_terminal: error.class == Class::Terminal,
        }
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self, Self::Waiting(_) | Self::Failed { .. })
    }
}
