//! The rules. Each returns what breaks it, in words.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::crate_map::CrateMap;

/// The table lists exactly the crate's top-level modules, and each imports only from the rows below
/// its own. The root file is above them all, whether or not the table names it.
pub fn layers(map: &CrateMap, rows: &[Vec<String>]) -> BTreeSet<String> {
    let root = map.file(&[]).trim_end_matches(".rs");
    let row_of = |name: &str| rows.iter().position(|row| row.iter().any(|it| it == name));
    let modules: BTreeSet<&String> = map.modules().filter_map(|it| it.first()).collect();
    let mut problems = BTreeSet::new();
    for name in modules.iter().filter(|it| row_of(it).is_none()) {
        problems.insert(format!("`{name}` is not in the table"));
    }
    let listed = rows.iter().flatten();
    for name in listed.filter(|it| *it != root && !modules.contains(it)) {
        problems.insert(format!("`{name}` is in the table, but is no module"));
    }
    for import in map.imports() {
        let Some(from) = import.from.first() else {
            continue;
        };
        let file = map.file(import.from);
        if import.to.is_empty() {
            problems.insert(format!("{file} imports `{root}`, which is above it"));
        }
        let reached = import.through.iter().chain([&import.to]);
        for to in reached.filter_map(|it| it.first()).filter(|it| *it != from) {
            let place = match row_of(to).zip(row_of(from)) {
                Some((to, from)) if to < from => "above",
                Some((to, from)) if to == from => "beside",
                _ => continue,
            };
            problems.insert(format!("{file} imports `{to}`, which is {place} it"));
        }
    }
    problems
}

/// No file imports itself by way of others. An import is of the file that defines the item, so a
/// `mod.rs` may re-export its children's items to each other. Method calls are not seen.
pub fn cycles(map: &CrateMap) -> BTreeSet<String> {
    let mut graph: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for import in map.imports() {
        let (from, to) = (map.file(import.from), map.file(&import.to));
        if from != to {
            graph.entry(from).or_default().insert(to);
        }
    }
    let cycles = graph.keys().filter_map(|file| shortest_cycle(&graph, file));
    let described = cycles.map(|mut files| {
        // So that a cycle has one spelling, whichever of its files it was found from.
        let first = (0..files.len()).min_by_key(|it| files[*it]);
        files.rotate_left(first.unwrap_or_default());
        format!("a cycle: {} -> {}", files.join(" -> "), files[0])
    });
    described.collect()
}

fn shortest_cycle<'a>(
    graph: &BTreeMap<&str, BTreeSet<&'a str>>,
    start: &'a str,
) -> Option<Vec<&'a str>> {
    let (mut pending, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = pending.pop_front() {
        for &next in graph.get(route.last()?).into_iter().flatten() {
            if next == start {
                return Some(route);
            }
            if seen.insert(next) {
                pending.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}
