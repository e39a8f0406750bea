//! Runs controllers against a live cluster: from a change in a cache to a reconcile, and back.
//!
//! # One case: a reconcile comes to see its own writes
//!
//! A reconcile reads from caches, and a cache trails the API server. If the next reconcile of an object ran
//! at once, it could miss the Deployment that this one has just made, and try to make it again. So:
//!
//! 1. A user creates the Blog `web`. The cache of Blogs tells the controller's
//!    [`EventHandlers`](event_handlers::EventHandlers), which put `web` into its [`Queue`](queue::Queue).
//! 2. The [`ControllerLoop`] takes `web` from the queue, which now counts it as running and will not hand it
//!    out again. The reconcile gets a [`Live`] of its own, through which all its requests go.
//! 3. The reconciler applies a Deployment, and the server answers with `resourceVersion` 42. `Live` does not
//!    put that answer into the cache, which only lists and watches fill. It notes two things: an
//!    [`Expectation`](crate::cluster::expectation::Expectation) that the cache of Deployments reaches 42, and
//!    that version 42 is this reconcile's own write. The status that the runtime writes is noted likewise.
//! 4. The reconcile returns, and no longer counts towards the controller's limit of concurrent reconciles. But
//!    `web` still counts as running while [`Live::await_caches`] waits for every expectation to be met.
//! 5. The watch delivers version 42. The event handlers pass that on to the queue, which holds it back, as
//!    `web` is running. The expectation is now met.
//! 6. [`Queue::finish`](queue::Queue::finish) compares the changes that it held back with the reconcile's own
//!    writes. If they are all its own, nothing follows. If anybody else has changed something meanwhile, `web`
//!    is queued again, and that reconcile finds version 42 or a later one in the cache.
//!
//! So who is sure to see version 42?
//!
//! | Reader | Sees it |
//! |---|---|
//! | `Owns` and `Manages`, later in the same reconcile | Yes. Their `get` and `list` return the server's answer, which the reconcile has kept. |
//! | `Watches`, later in the same reconcile | No. It reads only its cache. |
//! | The next reconcile of `web` | Yes, in the cache that the write went through |
//! | The reconcile of another object, a task or a webhook | Only once the watch has delivered it. Nothing waits for that, not even after a task's own write. |
//!
//! The case has some variations:
//!
//! - **The write is a delete.** Its answer names no version, so the expectation is that the deleted version
//!   leaves the cache, or gives way to one with a `deletionTimestamp`. That never counts as an own write, so
//!   one more reconcile follows.
//! - **The write gets no answer.** It may have landed, so the object is read from the server, and what that
//!   shows is expected. If that read fails too, the cache is listed again. A write that lands later still is
//!   like anybody else's change.
//! - **The watch does not deliver.** After 5 s in which it brings nothing, or 40 s in which it brings only
//!   other changes, the cache is listed again, and that list meets the expectation. If the lists fail, the
//!   cache becomes unavailable. The wait then ends, as reading that cache is an error and so cannot mislead.
//!
//! # One case: a replica becomes the leader
//!
//! A standby keeps its caches filled, serves the webhooks and runs the tasks of every replica. Its queues are
//! closed, and it reconciles nothing. Its caches may still lack the last writes of the old leader, for which
//! it has no expectations. So on winning the Lease:
//!
//! 1. It lists every cache again, with [`Caches::relist_all`](crate::cluster::caches::Caches::relist_all). Each
//!    begins with a list of metadata, and a full list follows only if some version is not the cached one.
//!    The objects to reconcile come last, after their children and all else that reconciles read. If an owner
//!    and its children are deleted meanwhile, the other order could show the owner without its children, and
//!    they would be made anew.
//! 2. A kind whose lists fail or time out is not waited for. Its cache is unavailable, which fails only the
//!    reconciles that read it. If it is the kind of a controller, that controller's objects wait for it.
//! 3. Only then do the leader's tasks start, and each [`ControllerLoop`] opens its queue. It queues every
//!    object, and remembers nothing from an earlier time as leader, such as a backoff. Those whose
//!    `observedGeneration` is not their `generation` go first, as a user is waiting for them.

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
