//! `render` and `plan`: runs the sandbox until nothing more happens, and tells what did.

mod changes;
mod diff;
mod edits;
mod impact;
mod masking;
pub(crate) mod plan;
pub(crate) mod problem;
pub(crate) mod render;
pub(crate) mod sandbox;
pub(crate) mod settle;
mod stand_in;
pub(crate) mod text;
