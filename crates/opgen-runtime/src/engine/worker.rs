//! One controller at run time: its caches, its queue and its pool of reconciles.

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::join_all};
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::timeout,
};
use tracing::Instrument;

use super::{
    Session, StatusShape,
    memory::Memory,
    queue::{Job, Queue, Stamp},
    reconcile::reconcile,
};
use crate::{
    api::Api,
    cache::Cache,
    controller::Spec,
    kind::Kind,
    manager::{Caches, ControllerMetrics},
    object::{Key, Object},
    operator::States,
};

/// How long a finished reconcile waits for the caches to show its writes. Past that the next one
/// may see old copies, which the preconditions on every write make harmless.
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);

/// What all controllers share.
pub(crate) struct Context {
    pub api: Api,
    /// This replica, as Events and the Lease name it.
    pub identity: String,
    pub states: States,
    pub reconcile_timeout: Duration,
    /// The labels that `--watch-selector` tests. Children inherit them, to stay in the same share.
    pub selector_labels: Vec<String>,
    /// Set from discovery, before the first reconcile.
    pub kinds_with_status: OnceLock<Vec<Kind>>,
}

pub(crate) struct Worker {
    pub(super) name: String,
    pub(super) spec: Spec,
    pub(super) status: StatusShape,
    pub(super) context: Arc<Context>,
    pub(super) primary: Arc<Cache>,
    pub(super) owned: Vec<Arc<Cache>>,
    pub(super) watched: Vec<Arc<Cache>>,
    pub(super) metrics: ControllerMetrics,
    concurrency: usize,
    queue: Queue,
    memories: Mutex<HashMap<Key, Memory>>,
    interests: Mutex<BTreeSet<Interest>>,
}

/// That `reader` asked a watched cache for `target`. An empty name stands for a list.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Interest {
    pub cache: usize,
    pub target: Key,
    pub reader: Key,
}

impl Worker {
    pub fn new(
        name: String,
        spec: Spec,
        status: StatusShape,
        context: Arc<Context>,
        caches: &mut Caches,
        default_concurrency: usize,
    ) -> Arc<Self> {
        let concurrency = spec.concurrency.unwrap_or(default_concurrency);
        let metrics = ControllerMetrics::new(&name, concurrency);
        let needs = &spec.needs;
        let worker = Arc::new(Self {
            primary: caches.primary(&spec.kind),
            owned: needs.owns.iter().map(|kind| caches.owned(kind)).collect(),
            watched: needs.watches.iter().map(|kind| caches.all(kind)).collect(),
            queue: Queue::new(metrics.clone()),
            memories: Mutex::default(),
            interests: Mutex::default(),
            name,
            spec,
            status,
            context,
            metrics,
            concurrency,
        });
        worker.subscribe();
        worker
    }

    fn subscribe(self: &Arc<Self>) {
        let worker = self.clone();
        self.primary
            .subscribe(move |object| worker.queue.notify(&object.key, object));
        for cache in &self.owned {
            let worker = self.clone();
            cache.subscribe(move |child| worker.child_changed(child));
        }
        for (index, cache) in self.watched.iter().enumerate() {
            let worker = self.clone();
            cache.subscribe(move |object| worker.watched_changed(index, object));
        }
    }

    fn child_changed(&self, child: &Object) {
        let kind = &self.spec.kind;
        if let Some(owner) = &child.owner
            && kind.is(&owner.group, &owner.kind)
        {
            let namespace = if kind.namespaced {
                &*child.key.namespace
            } else {
                ""
            };
            self.queue.notify(&Key::new(namespace, &owner.name), child);
        }
    }

    fn watched_changed(&self, cache: usize, object: &Object) {
        let nobody = Key::new("", "");
        let in_its_namespace = Key::new(&object.key.namespace, "");
        let interests = self.interests.lock();
        for target in [object.key.clone(), in_its_namespace, nobody.clone()] {
            let first = Interest {
                cache,
                target: target.clone(),
                reader: nobody.clone(),
            };
            let readers = interests.range(first..);
            for interest in readers.take_while(|it| it.cache == cache && it.target == target) {
                self.queue.notify(&interest.reader, object);
            }
        }
    }

    pub(super) fn register(&self, interest: Interest) -> bool {
        self.interests.lock().insert(interest)
    }

    pub fn measure_queue(&self) {
        self.metrics.set_queue_depth(self.queue.depth());
    }

    /// Reconciles until `stop`, then lets running reconciles finish. Dropping it aborts them.
    pub async fn run(self: &Arc<Self>, stop: impl Future<Output = ()>) {
        let _closing = Closing(self);
        let mut due = pin!(self.queue.open());
        for object in self.primary.list("") {
            self.queue.notify(&object.key, &object);
        }
        let slots = Arc::new(Semaphore::new(self.concurrency));
        let mut running = JoinSet::new();
        let dispatch = async {
            while let Ok(slot) = slots.clone().acquire_owned().await
                && let Some(key) = due.next().await
            {
                while running.try_join_next().is_some() {}
                if let Some(job) = self.queue.start(&key) {
                    running.spawn(self.clone().process(key, job, slot));
                }
            }
        };
        tokio::select! {
            () = dispatch => {}
            () = stop => {}
        }
        while running.join_next().await.is_some() {}
    }

    async fn process(self: Arc<Self>, key: Key, job: Job, slot: OwnedSemaphorePermit) {
        let mut memory = self.memories.lock().remove(&key).unwrap_or_default();
        let object = self.primary.get(&key);
        let is_same = object.as_ref().map(|it| &it.uid) == memory.uid.as_ref();
        let job = if is_same { job } else { Job::Reconcile };
        if job == Job::Reconcile {
            for interest in std::mem::take(&mut memory.interests) {
                self.interests.lock().remove(&interest);
            }
        }
        let Some(object) = object else {
            return self.queue.finish(&key, &[], None);
        };
        let span = tracing::info_span!("reconcile", controller = self.name, object = %key);
        let session = Arc::new(Session::new(self.clone(), object, memory));
        let next = match job {
            Job::Reconcile => reconcile(&session).instrument(span).await,
            Job::Announce => {
                session
                    .announce_lasting_wait()
                    .instrument(span)
                    .map(|()| None)
                    .await
            }
        };
        drop(slot);

        let (memory, writes) = session.close();
        if !memory.is_blank() {
            self.memories.lock().insert(key.clone(), memory);
        }
        let echoes = join_all(writes.iter().map(|write| write.echo()));
        if timeout(ECHO_TIMEOUT, echoes).await.is_err() {
            tracing::debug!("the caches lag behind the writes for {key}");
        }
        let stamps: Vec<Stamp> = writes.iter().filter_map(|write| write.stamp()).collect();
        self.queue.finish(&key, &stamps, next);
    }
}

/// Forgets a term of leadership, however it ends.
struct Closing<'a>(&'a Worker);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.queue.close();
        self.0.memories.lock().clear();
        self.0.interests.lock().clear();
    }
}
