//! One controller at run time: its queue, and its pool of reconciles.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tracing::Instrument;

use super::{
    connection::Connection,
    live::Live,
    queue::{Priority, Queue},
    unready::UnreadyObjects,
    watches::Watches,
};
use crate::{
    cluster::caches::Caches,
    controller::Spec,
    decisions::requeue::{SLOWEST_POLL, Work},
    kind::Kind,
    metrics::ControllerMetrics,
    object::Key,
    reconcile::{
        events::publish_wait,
        memory::Memory,
        pass::Reconciler,
        session::Session,
        settings::{ControllerSettings, OperatorSettings},
    },
};

pub(crate) struct Worker {
    name: String,
    reconciler: Reconciler,
    operator: Arc<OperatorSettings>,
    controller: Arc<ControllerSettings>,
    connection: Arc<Connection>,
    watches: Arc<Watches>,
    queue: Arc<Queue>,
    metrics: ControllerMetrics,
    concurrency: usize,
    /// Boxed, as half of the table is empty.
    memories: Mutex<HashMap<Key, Box<Memory>>>,
    unready: UnreadyObjects,
}

impl Worker {
    pub fn new(
        name: String,
        spec: Spec,
        operator: Arc<OperatorSettings>,
        connection: Arc<Connection>,
        caches: &mut Caches,
        default_concurrency: usize,
    ) -> Arc<Self> {
        let concurrency = spec.concurrency.unwrap_or(default_concurrency);
        let metrics = ControllerMetrics::new(&name, concurrency);
        let watches = Arc::new(Watches::new(&spec, caches));
        let (controller, queue) = (
            Arc::new(spec.settings),
            Arc::new(Queue::new(metrics.clone())),
        );
        watches.notify(&queue, &controller);
        (connection.controllers.lock()).push((watches.reconciled.clone(), queue.clone()));
        Arc::new(Self {
            name,
            reconciler: spec.reconciler,
            operator,
            controller,
            connection,
            watches,
            queue,
            metrics,
            concurrency,
            memories: Mutex::default(),
            unready: UnreadyObjects::default(),
        })
    }

    pub fn measure(&self) {
        self.metrics.set_queue_depth(self.queue.depth());
        (self.metrics).set_unfinished_work(&self.queue.ages_of_running());
        self.metrics.set_unready(self.unready.measure());
    }

    /// An optional kind has been installed or removed.
    pub fn kind_changed(&self, kind: &Kind) {
        if self.controller.access.optional_kinds.contains(kind) {
            let objects = self.watches.reconciled.list("");
            objects
                .iter()
                .for_each(|it| self.queue.wake(&it.key, Priority::Backlog));
        }
    }

    /// Reconciles until `stop`, then lets running reconciles finish. Dropping it aborts them.
    pub async fn run(self: &Arc<Self>, stop: impl Future<Output = ()> + Clone + Send + 'static) {
        let _closing = Closing(self);
        let mut due = pin!(self.queue.open());
        let mut objects = self.watches.reconciled.list("");
        objects.sort_by_cached_key(|it| it.is_observed());
        for object in objects {
            self.queue.add(&object.key);
        }
        let slots = Arc::new(Semaphore::new(self.concurrency));
        let mut running = JoinSet::new();
        let dispatch = async {
            while let Ok(slot) = slots.clone().acquire_owned().await
                && let Some(key) = due.next().await
            {
                while running.try_join_next().is_some() {}
                self.watches.views.caught_up().await;
                if let Some(work) = self.queue.start(&key) {
                    let (worker, stop, started) = (self.clone(), stop.clone(), Instant::now());
                    running.spawn(async move {
                        worker.process(key, work, slot, stop).await;
                        worker.metrics.worked(started.elapsed());
                    });
                }
            }
        };
        tokio::select! {
            () = dispatch => {}
            () = self.resync() => {}
            () = stop.clone() => {}
        }
        while running.join_next().await.is_some() {}
    }

    /// Reconciles every object once in each period, spread over that period. It keeps its own time,
    /// as the queue forgets an object's timer when a change comes first.
    async fn resync(&self) {
        let Some(period) = self.operator.resync_period else {
            return std::future::pending().await;
        };
        loop {
            let started = Instant::now();
            let keys = Vec::from_iter(
                self.watches
                    .reconciled
                    .list("")
                    .iter()
                    .map(|it| it.key.clone()),
            );
            for (index, key) in keys.iter().enumerate() {
                let share = (index + 1) as f64 / keys.len() as f64;
                sleep_until(started + period.mul_f64(share)).await;
                self.queue.add(key);
            }
            sleep_until(started + period).await;
        }
    }

    async fn process(
        &self,
        key: Key,
        work: Work,
        slot: OwnedSemaphorePermit,
        stop: impl Future<Output = ()>,
    ) {
        if self
            .watches
            .reconciled
            .require_readable(&key.namespace)
            .is_err()
        {
            let later = Some((SLOWEST_POLL, Work::Reconcile));
            return self.queue.finish(&key, &[], later, Duration::ZERO);
        }
        let memory = self.memories.lock().remove(&key);
        let Some(object) = self.watches.reconciled.get(&key) else {
            self.watches.forget_dependencies(&key);
            self.unready.note(&key, false);
            return self.queue.finish(&key, &[], None, Duration::ZERO);
        };
        let (memory, work) = match memory.filter(|memory| memory.is_about(&object)) {
            Some(memory) => (*memory, work),
            None => (Memory::new(&object), Work::Reconcile),
        };
        let cluster = Live::new(self.connection.clone(), self.watches.clone(), key.clone());
        let cluster = Arc::new(cluster);
        let (operator, controller) = (self.operator.clone(), self.controller.clone());
        let session = Session::new(operator, controller, cluster.clone(), object, memory);
        let session = Arc::new(session);

        let span = tracing::info_span!("reconcile", controller = self.name, object = %key);
        let requeue = match work {
            Work::Reconcile => {
                self.watches.forget_dependencies(&key);
                let reconcile = self.reconciler.run(&session, &self.metrics);
                let requeue = reconcile.instrument(span).await;
                self.unready.note(&key, session.has_ended_unready());
                requeue
            }
            Work::PublishWait => {
                publish_wait(&session).instrument(span).await;
                None
            }
        };
        drop(slot);

        let memory = session.take_memory();
        let hold = memory.hold();
        if !memory.is_empty() {
            self.memories.lock().insert(key.clone(), memory.into());
        }
        // So that the next reconcile sees this one's writes, and they trigger none.
        tokio::select! {
            biased;
            own_writes = cluster.await_caches() => self.queue.finish(&key, &own_writes, requeue, hold),
            () = stop => {}
        }
    }
}

/// Forgets a term of leadership, however it ends.
struct Closing<'a>(&'a Worker);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.queue.close();
        self.0.memories.lock().clear();
        self.0.unready.clear();
        self.0.watches.forget_all_dependencies();
    }
}
