//! CustomResourceDefinitions and their schemas, apart from any project.

pub mod breaking;
pub mod checks;
#[cfg(test)]
mod corpus;
mod parse;
mod sample;
pub mod schema;
mod v1beta1;
mod view;

pub use parse::parse;
pub use sample::sample;
pub use view::{CrdView, VersionView, edit_schema};
