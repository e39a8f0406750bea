//! Runs controllers against a live cluster: from a change in a cache to a reconcile, and back.
//!
//! # One case: a reconcile comes to see its own writes
//!
//! A reconcile reads from caches, and a cache trails the API server. If the next reconcile of an object ran
//! at once, it could miss the Deployment that this one has just made, and try to make it again. So:
//!
//! 1. A user creates the MyApp `web`. The cache of MyApps tells the controller's
//!    [`EventHandlers`](event_handlers::EventHandlers), which put `web` into its [`Queue`](queue::Queue).
//! 2. The [`ControllerLoop`] takes `web` from the queue, which now counts it as running and will not hand it
//!    out again. The reconcile gets a [`Live`] of its own, through which all its requests go.
//! 3. The reconciler applies a Deployment, and the server answers with `resourceVersion` 42. `Live` does not
//!    put that answer into the cache, which only its watch may fill. It notes two things: an
//!    [`Expectation`](crate::cluster::expectation::Expectation) that the cache of Deployments reaches 42, and
//!    that version 42 is this reconcile's own write. Within this reconcile the Deployment is read from what
//!    the reconcile has kept of the answer. The status that the runtime then writes is noted in the same way.
//! 4. The reconcile returns, and gives up its slot, so other objects do not wait for what follows. But `web`
//!    still counts as running while [`Live::await_caches`] waits for every expectation to be met.
//! 5. The watch delivers version 42. The event handlers pass that on to the queue, which holds it back, as
//!    `web` is running. The expectation is now met.
//! 6. [`Queue::finish`](queue::Queue::finish) compares the changes that it held back with the reconcile's own
//!    writes. If they are all its own, nothing follows. If anybody else has changed something meanwhile, `web`
//!    is queued again, and that reconcile finds version 42 or a later one in the cache.
//!
//! The wait in step 4 never gives up on a cache that can be read. If the watch is silent for 5 s, or for 40 s
//! brings only other changes, the cache is listed again, and that list meets the expectation. If a write got
//! no answer, it may have landed, so the object is read from the server and that version is expected.
//!
//! # One case: a replica becomes the leader
//!
//! A standby keeps its caches filled, but its queues are closed and it reconciles nothing. Its caches may
//! still lack the last writes of the old leader, for which it has no expectations. So on winning the Lease:
//!
//! 1. It lists every cache again, with [`Caches::relist_all`](crate::cluster::caches::Caches::relist_all):
//!    first children and inputs, then the objects to reconcile. A list of metadata is enough for a cache whose
//!    versions turn out to be current. A kind that does not answer is left behind as unavailable, and fails
//!    only the reconciles that read it.
//! 2. Only then does each [`ControllerLoop`] open its queue. It queues every object, beginning with those whose
//!    spec no status has answered yet, and remembers nothing from an earlier term, such as a backoff.

mod connection;
mod controller_loop;
mod controllers;
mod dependencies;
mod event_handlers;
mod live;
mod queue;
mod unready;
mod views;

pub(crate) use connection::{Connection, Served};
pub(crate) use controller_loop::ControllerLoop;
pub(crate) use controllers::Controllers;
pub(crate) use live::Live;
pub(crate) use views::Views;
