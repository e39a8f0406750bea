//! Imports point down the tables of docs/architecture.md, and no files import each other.

mod check;
mod crate_map;
mod imports;
mod self_test;
mod table;

use std::{fs, path::Path};

use crate_map::CrateMap;

/// `folder` holds a crate's root file, and `heading` starts the section with its table.
fn assert_layered(folder: &str, heading: &str) {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let document = fs::read_to_string(repository.join("docs/architecture.md")).unwrap();
    let map = CrateMap::read(&repository.join(folder));
    let mut problems = Vec::from_iter(check::layers(&map, &table::rows(&document, heading)));
    problems.extend(check::cycles(&map));
    assert!(problems.is_empty(), "in {folder}:\n{}", problems.join("\n"));
}

#[test]
fn the_cli_is_layered() {
    assert_layered("src", "The CLI");
}

#[test]
fn the_runtime_is_layered() {
    assert_layered("crates/opgen-runtime/src", "The runtime");
}
