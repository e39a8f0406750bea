//! CustomResourceDefinitions and their schemas, apart from any project.

pub mod breaking;
#[cfg(test)]
pub mod corpus;
mod object;
mod parse;
mod sample;
pub mod schema;
mod v1beta1;
mod view;

pub use object::object_violations;
pub use parse::{parse, read};
pub use sample::sample;
pub use view::{CrdView, VersionView, edit_schema};

/// What fits in the annotation where client-side apply keeps its copy.
pub const CLIENT_SIDE_LIMIT: usize = 262_144;
