//! What a reconcile decides, as functions of values and of a time that is passed in. Nothing here
//! sends a request, takes a lock or reads a clock.

pub(crate) mod backoff;
mod condition_schema;
pub(crate) mod conflict;
pub(crate) mod desired;
pub(crate) mod drift;
pub(crate) mod dropped_fields;
pub(crate) mod edit;
pub(crate) mod events;
mod field_path;
mod field_set;
pub(crate) mod finalizers;
pub(crate) mod hand_over;
mod lasting_fields;
pub(crate) mod malformed;
mod managed_fields;
pub(crate) mod ownership;
pub(crate) mod pod_template;
pub(crate) mod pruning;
pub(crate) mod quantity;
pub(crate) mod quota;
pub(crate) mod readiness;
pub(crate) mod replacement;
pub(crate) mod requeue;
pub(crate) mod restarts;
pub(crate) mod rewritten;
pub(crate) mod staleness;
pub(crate) mod status;
pub(crate) mod summary;
pub(crate) mod takeover;
