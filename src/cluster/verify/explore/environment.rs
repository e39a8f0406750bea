//! What all lanes share.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::Value;

use super::mirror::Mirror;
use crate::{
    cluster::{DevCluster, Resource},
    diagnostic::Error,
    project::Build,
};

pub struct Site<'a> {
    pub build: &'a Build,
    pub cluster: &'a DevCluster,
    pub mirror: &'a Mirror,
    /// The kind that is explored, in its sample's version.
    pub resource: Resource,
    pub has_conditions: bool,
    pub sample: &'a Value,
    pub timeout: Duration,
    pub deadline: Option<Instant>,
    pub is_cancelled: AtomicBool,
    /// The longest that the sample stands still on its way to being ready, as with `minReadySeconds`.
    pub longest_pause: Mutex<Duration>,
}

/// Why a case did not come to its end.
pub enum Halt {
    OutOfTime,
    Failed(Error),
}

pub type Outcome<T = ()> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Site<'_> {
    /// For the lanes' namespaces.
    pub fn name(&self) -> String {
        let (resource, kind) = (&self.resource, self.resource.kind.to_lowercase());
        let mut controllers = self.build.description.controllers.iter();
        let index =
            controllers.position(|it| it.group == resource.group && it.kind == resource.kind);
        format!("{kind:.20}{}", index.unwrap_or(0))
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|it| Instant::now() >= it)
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
