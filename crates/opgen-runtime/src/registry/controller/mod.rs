//! The builder of one controller, and what it builds.

mod builder;
mod narrowing;
mod spec;

pub use builder::Controller;
pub(crate) use spec::Spec;
