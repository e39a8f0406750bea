//! Text and its encodings, as pure functions.

pub mod digest;
pub mod json;
pub mod line_endings;
pub mod toml;
pub mod yaml;
