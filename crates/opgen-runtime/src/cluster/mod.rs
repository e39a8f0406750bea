//! Reaching the cluster: the requests, the caches, and the seam that reconciles go through.
//!
//! The words are client-go's. A [`Cache`](cache::Cache) holds the objects of one kind. It has one
//! [`Informer`](informer::Informer) for each namespace that is watched, which only keeps the state of that
//! watch. A [`reflector`] is the loop that does the work for one informer: it lists, then watches from the
//! version of that list, and lists again when it has to.
//!
//! # One case: a Deployment is edited while the connection is dead
//!
//! 1. The reflector of Deployments is watching. It has asked the server to end the watch after 30 s, because
//!    a dead connection looks just like a cluster in which nothing happens.
//! 2. A load balancer drops the connection without a word, and somebody edits a Deployment.
//! 3. The watch does not end when it should. The reflector requests a *relist*, with the reason
//!    [`Silent`](sync_state::RelistReason::Silent). From now on the cache is *behind*, and no controller that
//!    reads it starts a reconcile.
//! 4. The reflector lists again, on a new connection, and puts each object into the cache. The edited one has
//!    a new `resourceVersion`, so the cache tells its [`Subscriber`](cache::Subscriber)s, and the controller
//!    queues the Deployment's owner.
//! 5. The list ends. It began after the relist was requested, so the cache is no longer behind. A list that
//!    was already under way would not have counted, as it could be older than the edit.
//!
//! Every other reason to distrust a cache, such as a new leader, an expired watch or a write of our own
//! that does not arrive, has that same cure.
//!
//! If the lists keep failing for 5 s, the cache is *unavailable*. It then stops holding up its controllers,
//! and only the reconciles that read it get an error. So one broken kind does not stop the others.
//!
//! # The files
//!
//! | File | Job |
//! |---|---|
//! | [`seam`] | The trait [`Cluster`](seam::Cluster): all that a reconcile can ask for |
//! | [`api`], [`subresources`], `exec`, [`connection_pool`] | The requests themselves |
//! | [`gate`] | Turns the writes of a plan, or of a webhook's dry run, into dry runs |
//! | [`caches`] | Shares caches between those who want the same objects, and ends a watch that nobody needs |
//! | [`cache`], [`store`], [`selection`] | One cache, and which objects it holds |
//! | [`extent`] | How much of a cache one read asks for: an object, a namespace or all |
//! | [`informer`], [`sync_state`], [`reflector`] | Filling it, and knowing whether it is behind |
//! | [`expectation`] | A change that the server has confirmed, and that a cache has yet to show |

pub(crate) mod api;
pub(crate) mod cache;
pub(crate) mod caches;
pub(crate) mod connection_pool;
#[cfg(feature = "exec")]
pub(crate) mod exec;
pub(crate) mod expectation;
pub(crate) mod extent;
pub(crate) mod gate;
mod informer;
pub(crate) mod reflector;
pub(crate) mod seam;
pub(crate) mod selection;
mod store;
pub(crate) mod subresources;
pub(crate) mod sync_state;
