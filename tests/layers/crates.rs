//! The dependencies between this repository's crates point down the table of docs/architecture.md.

use std::{collections::BTreeMap, fs, path::Path};

use toml_edit::DocumentMut;

/// The crates of ours that each one depends on, apart from its dev-dependencies.
pub type Graph = BTreeMap<String, Vec<String>>;

pub fn read(repository: &Path) -> Graph {
    let folders = fs::read_dir(repository.join("crates")).unwrap();
    let folders = folders
        .map(|entry| entry.unwrap().path())
        .chain([repository.to_owned()]);
    let manifests = folders.filter_map(|folder| fs::read_to_string(folder.join("Cargo.toml")).ok());
    let entries = manifests.map(|text| {
        let manifest: DocumentMut = text.parse().unwrap();
        let dependencies = manifest["dependencies"].as_table().unwrap().iter();
        let ours = dependencies.filter(|(_, source)| source.get("path").is_some());
        let name = manifest["package"]["name"].as_str().unwrap().to_owned();
        (name, ours.map(|(name, _)| name.to_owned()).collect())
    });
    entries.collect()
}

/// What breaks the table, in words.
pub fn problems(graph: &Graph, rows: &[Vec<String>]) -> Vec<String> {
    let row_of = |name: &String| rows.iter().position(|row| row.contains(name));
    let mut problems = Vec::new();
    for name in rows
        .iter()
        .flatten()
        .filter(|name| !graph.contains_key(*name))
    {
        problems.push(format!("`{name}` is in the table, but is no crate"));
    }
    for (name, dependencies) in graph {
        let Some(row) = row_of(name) else {
            problems.push(format!("`{name}` is not in the table"));
            continue;
        };
        for dependency in dependencies
            .iter()
            .filter(|dependency| row_of(dependency) <= Some(row))
        {
            problems.push(format!(
                "`{name}` depends on `{dependency}`, which is not below it"
            ));
        }
    }
    problems
}

#[test]
fn a_dependency_that_does_not_point_down_is_named() {
    let graph = Graph::from([
        ("top".to_owned(), vec!["base".to_owned()]),
        ("base".to_owned(), Vec::new()),
    ]);
    for (rows, expected) in [
        ("top / base", ""),
        ("top base", "`top` depends on `base`, which is not below it"),
        (
            "base / top",
            "`top` depends on `base`, which is not below it",
        ),
        ("base", "`top` is not in the table"),
        ("top / base gone", "`gone` is in the table, but is no crate"),
    ] {
        let table = Vec::from_iter(
            rows.split(" / ")
                .map(|row| row.split(' ').map(str::to_owned).collect()),
        );
        assert_eq!(problems(&graph, &table).join("\n"), expected, "{rows}");
    }
}
