//! The plain values that every other module works with. Nothing here sends a request.

pub(crate) mod error;
pub(crate) mod kind;
pub(crate) mod limit;
pub(crate) mod names;
pub(crate) mod object;
pub(crate) mod outcome;
pub(crate) mod param_type;
pub(crate) mod partial_status;
pub(crate) mod rule;
