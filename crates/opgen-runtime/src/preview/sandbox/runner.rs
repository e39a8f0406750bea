//! One controller in the sandbox, and one pass of it over one object.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{journal::Journal, recording::Recording};
use crate::{
    cluster::{cache::Cache, caches::Caches},
    decisions::finalizers::Purpose,
    engine::Views,
    model::{
        kind::Kind,
        object::{Key, Object},
    },
    params::needs::Needs,
    reconcile::{
        conclusion::{Conclusion, ReconcileState},
        memory::Memory,
        pass::Reconciler,
        session::Session,
        settings::{ControllerSettings, OperatorSettings},
    },
    registry::controller::Spec,
    telemetry::{metrics::ControllerMetrics, redact::Redactor},
};

pub(crate) struct Runner {
    pub settings: Arc<ControllerSettings>,
    pub needs: Needs,
    pub is_dry_run_safe: bool,
    pub concurrency: Option<usize>,
    /// Those that it reconciles.
    pub objects: Arc<Cache>,
    pub(super) views: Arc<Views>,
    reconciler: Reconciler,
    metrics: ControllerMetrics,
    memories: Mutex<HashMap<Key, Memory>>,
}

pub(crate) struct Pass {
    pub journal: Journal,
    pub conclusion: Conclusion,
    /// When it would run again though nothing changes.
    pub requeue_after: Option<Duration>,
    pub redactor: Redactor,
}

impl Runner {
    pub(super) fn new(spec: Spec, caches: &Caches) -> Self {
        let (objects, views) = Views::of_controller(&spec, caches);
        Self {
            // Nothing serves the metrics of a sandbox.
            metrics: ControllerMetrics::new(&Arc::default(), &spec.settings.id, 1),
            settings: Arc::new(spec.settings),
            needs: spec.needs,
            is_dry_run_safe: spec.is_dry_run_safe,
            concurrency: spec.concurrency,
            objects,
            views: Arc::new(views),
            reconciler: spec.reconciler,
            memories: Mutex::default(),
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.settings.kind
    }

    /// Those that a reconcile puts on an object.
    pub fn finalizers(&self, operator: &OperatorSettings) -> Vec<String> {
        let cleanup = self.settings.has_cleanup.then_some(Purpose::Cleanup);
        let managed = self.settings.manages(|_| true).then_some(Purpose::Managed);
        let holder = self.settings.holder(operator);
        cleanup
            .into_iter()
            .chain(managed)
            .map(|purpose| holder.name(purpose))
            .collect()
    }

    pub(super) async fn run(
        &self,
        operator: Arc<OperatorSettings>,
        cluster: Recording,
        object: Arc<Object>,
    ) -> Pass {
        let key = object.key.clone();
        let journal = cluster.journal.clone();
        let memory = self.memories.lock().remove(&key);
        let memory = memory.filter(|memory| memory.is_about(&object));
        let memory = memory.unwrap_or_else(|| Memory::new(&object));
        let session = Session::new(
            operator,
            self.settings.clone(),
            Arc::new(cluster),
            object,
            memory,
        );
        let session = Arc::new(session);
        let requeue = self.reconciler.run(&session, &self.metrics).await;
        self.memories.lock().insert(key, session.take_memory());
        let (conclusion, redactor) = session.take_conclusion();
        let requeue_after = match conclusion.state {
            ReconcileState::Failed { .. } => requeue.map(|(delay, _)| delay),
            // The runtime's own timer for the Event of a wait is nothing that the author asked for.
            _ => conclusion.requeue_after,
        };
        let journal = std::mem::take(&mut *journal.lock());
        Pass {
            journal,
            conclusion,
            requeue_after,
            redactor,
        }
    }
}
