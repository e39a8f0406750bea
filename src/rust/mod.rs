//! Rust source: edits to the author's, and new types from a CRD.

pub mod import;
pub mod source;
