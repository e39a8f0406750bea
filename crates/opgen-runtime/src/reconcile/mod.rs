//! One reconcile of one object. It reaches the cluster only through the seam, the trait
//! [`Cluster`](crate::cluster::seam::Cluster), and knows nothing of queues or watches. So the same code runs
//! live, for `plan`, and offline in unit tests.
//!
//! The object being reconciled is called the *owner*, as what the reconciler applies are its *children*.
//!
//! # One case: a user turns off the Ingress of a Blog
//!
//! The reconciler takes `Owns<Deployment>` and `Owns<Ingress>`, and now applies only the Deployment.
//!
//! 1. The engine makes a [`Session`](session::Session) from the cached owner. Every handle of this reconcile
//!    shares it, and notes in it what it reads, what it writes and what fails.
//! 2. The module [`pass`] sets the order. It stores the controller's finalizer first, if there is one, so that nothing is
//!    made that a deletion could leave behind. Then it runs the author's function.
//! 3. The function applies the Deployment. [`children`] finds it in the cache and sends nothing, because a hash
//!    shows that the author wants what was last applied, and `managedFields` that nobody has edited that. It
//!    notes that this child has been *asked for*, as it would for one that the function only reads or `keep`s.
//!    Had it written, it would have kept the server's answer in the session, and a later `Owns::get` in this
//!    reconcile would return that answer and not the older copy in the cache.
//! 4. The function returns `Ok`. No read has [failed](failures), so the children that were not asked for are
//!    pruned. That is the Ingress.
//! 5. The decision to delete rests on caches, which are only hints. So [`confirm`] first asks the API server
//!    whether the owner, and all that the function has read ([`evidence`]), are still as they were. If the
//!    user has turned the Ingress on again meanwhile, nothing is deleted, and the reconcile starts again.
//! 6. The delete names the uid and the `resourceVersion` of the Ingress, so it can hit no other object.
//! 7. [`report`] judges whether the children that were asked for are ready, and [`owner`] writes the status
//!    with its `Ready` condition, if that has changed.
//!
//! The reconcile then returns when to come back. Making the *next* reconcile see these writes is the
//! [engine](crate::engine)'s job.

pub(crate) mod access;
pub(crate) mod caller;
pub(crate) mod children;
pub(crate) mod conclusion;
mod confirm;
pub(crate) mod edit;
pub(crate) mod events;
mod evidence;
pub(crate) mod failures;
mod finalizers;
pub(crate) mod handle_scope;
pub(crate) mod location;
pub(crate) mod memory;
pub(crate) mod owner;
pub(crate) mod pass;
pub(crate) mod remove;
mod report;
pub(crate) mod session;
pub(crate) mod settings;
pub(crate) mod states;
pub(crate) mod target;
mod transcript;

#[cfg(test)]
mod tests;
