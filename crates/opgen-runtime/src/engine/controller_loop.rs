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
    connection::Connection, controllers::Controllers, event_handlers::EventHandlers, live::Live,
    queue::Queue, unready::UnreadyObjects, views::Views,
};
use crate::{
    decisions::requeue::{SLOWEST_POLL, Work},
    model::{kind::Kind, object::Key},
    reconcile::{
        events::publish_wait,
        memory::Memory,
        pass::Reconciler,
        session::Session,
        settings::{ControllerSettings, OperatorSettings},
    },
    registry::controller::Spec,
    telemetry::metrics::ControllerMetrics,
};

pub(crate) struct ControllerLoop {
    reconciler: Reconciler,
    operator: Arc<OperatorSettings>,
    controller: Arc<ControllerSettings>,
    connection: Arc<Connection>,
    controllers: Arc<Controllers>,
    handlers: Arc<EventHandlers>,
    queue: Arc<Queue>,
    metrics: ControllerMetrics,
    concurrency: usize,
    /// They are boxed, as half of the slots of a hash table are empty.
    memories: Mutex<HashMap<Key, Box<Memory>>>,
    unready: UnreadyObjects,
}

impl ControllerLoop {
    /// Subscribes to the controller's caches, and adds it to the `controllers`.
    pub fn new(
        spec: Spec,
        operator: Arc<OperatorSettings>,
        connection: Arc<Connection>,
        controllers: Arc<Controllers>,
        default_concurrency: usize,
    ) -> Arc<Self> {
        let concurrency = spec.concurrency.unwrap_or(default_concurrency);
        let metrics =
            ControllerMetrics::new(&connection.api.metrics, &spec.settings.id, concurrency);
        let (reconciled, views) = Views::of_controller(&spec, &connection.caches);
        let controller = Arc::new(spec.settings);
        let queue = Arc::new(Queue::new(metrics.clone()));
        controllers.add(reconciled.clone(), queue.clone());
        Arc::new(Self {
            reconciler: spec.reconciler,
            handlers: EventHandlers::subscribed(
                reconciled,
                views,
                controller.clone(),
                queue.clone(),
            ),
            operator,
            controller,
            connection,
            controllers,
            queue,
            metrics,
            concurrency,
            memories: Mutex::default(),
            unready: UnreadyObjects::default(),
        })
    }

    /// Brings the metrics up to date that are only worked out when somebody asks.
    pub fn measure(&self) {
        self.metrics.set_queue_depth(self.queue.depth());
        self.metrics
            .set_unfinished_work(&self.queue.ages_of_running());
        self.metrics.set_unready(self.unready.measure());
    }

    /// Reconciles every object if the controller uses `kind`, which has just been installed or removed.
    pub fn kind_changed(&self, kind: &Kind) {
        if self.controller.access.optional_kinds.contains(kind) {
            self.handlers.wake_all();
        }
    }

    /// Reconciles until `stop`, then lets running reconciles finish. Dropping it aborts them.
    pub async fn run(self: &Arc<Self>, stop: impl Future<Output = ()> + Clone + Send + 'static) {
        let _closing = Closing(self);
        let mut due = pin!(self.queue.open());
        let mut objects = self.handlers.reconciled.all();
        // An object whose spec no status has answered yet goes first, as somebody is waiting for it.
        objects.sort_by_cached_key(|object| object.is_observed());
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
                self.handlers.views.caught_up().await;
                if let Some(work) = self.queue.start(&key) {
                    let this = self.clone();
                    let stop = stop.clone();
                    let started = Instant::now();
                    running.spawn(async move {
                        this.process(key, work, slot, stop).await;
                        this.metrics.worked(started.elapsed());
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
                self.handlers
                    .reconciled
                    .all()
                    .iter()
                    .map(|object| object.key.clone()),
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
            .handlers
            .reconciled
            .require_readable(key.namespace())
            .is_err()
        {
            let later = Some((SLOWEST_POLL, Work::Reconcile));
            return self.queue.finish(&key, &[], later, Duration::ZERO);
        }
        let memory = self.memories.lock().remove(&key);
        let Some(object) = self.handlers.reconciled.get(&key) else {
            self.handlers.forget_dependencies(&key);
            self.unready.note(&key, false);
            return self.queue.finish(&key, &[], None, Duration::ZERO);
        };
        let (memory, work) = match memory.filter(|memory| memory.is_about(&object)) {
            Some(memory) => (*memory, work),
            None => (Memory::new(&object), Work::Reconcile),
        };
        let cluster = Live::new(
            self.connection.clone(),
            self.controllers.clone(),
            self.handlers.clone(),
            key.clone(),
        );
        let cluster = Arc::new(cluster);
        let operator = self.operator.clone();
        let controller = self.controller.clone();
        let session = Session::new(operator, controller, cluster.clone(), object, memory);
        let session = Arc::new(session);

        let span = tracing::info_span!("reconcile", controller = self.controller.id, object = %key);
        let requeue = match work {
            Work::Reconcile => {
                self.handlers.forget_dependencies(&key);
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
        // The object counts as running until the caches show this reconcile's writes. So the next reconcile
        // sees them, and the queue can tell them from changes that call for one.
        tokio::select! {
            biased;
            own_writes = cluster.await_caches() => self.queue.finish(&key, &own_writes, requeue, hold),
            () = stop => {}
        }
    }
}

/// Forgets all that belongs to a term of leadership, however that ends.
struct Closing<'a>(&'a ControllerLoop);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.queue.close();
        self.0.memories.lock().clear();
        self.0.unready.clear();
        self.0.handlers.forget_all_dependencies();
    }
}
