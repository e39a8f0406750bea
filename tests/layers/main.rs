//! Imports point down the tables of docs/architecture.md, and no files import each other.

mod check;
mod crate_map;
mod crates;
mod imports;
mod self_test;
mod table;

use std::{fs, path::Path};

use crate_map::CrateMap;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The table in the section that starts with `heading`.
fn rows(heading: &str) -> Vec<Vec<String>> {
    let document = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    table::rows(&document, heading)
}

/// `folder` holds a crate's root file, and `heading` starts the section with its table.
fn assert_layered(folder: &str, heading: &str) {
    let map = CrateMap::read(&repository().join(folder));
    let mut problems = Vec::from_iter(check::layers(&map, &rows(heading)));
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

#[test]
fn the_crates_are_layered() {
    let problems = crates::problems(&crates::read(repository()), &rows("The crates"));
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn the_cli_does_not_link_the_runtime() {
    assert!(!crates::read(repository())["opgen"].contains(&"opgen-runtime".to_owned()));
}
