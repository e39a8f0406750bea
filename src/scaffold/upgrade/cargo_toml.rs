//! Merges Cargo.toml by key, so that neither its order nor its layout can cause a conflict.

use cargo_metadata::semver::{Op, VersionReq};
use serde_json::Value as Meaning;
use toml_edit::{DocumentMut, InlineTable, Item, TableLike, Value};

use super::lines::{self, Merged};
use crate::{
    diagnostic::{Context, Result},
    formats::toml::with_comments_of,
};

/// Whose value a key gets when the author and the template have changed it differently.
#[derive(Clone, Copy)]
enum Side {
    Base,
    Author,
    Template,
}

pub fn merge(base: &str, ours: &str, theirs: &str) -> Result<Merged> {
    let parse = |text: &str, name: &str| {
        let cure = "correct that line, or restore the file from version control";
        (text.parse::<DocumentMut>()).context_and_cure(format!("cannot read {name}"), cure)
    };
    let base = parse(base, "Cargo.toml's base in .opgen")?;
    let document = parse(ours, "Cargo.toml")?;
    let template = theirs.parse::<DocumentMut>().or_bug()?;
    // These differ only in the conflicts, so merging them by line marks exactly those.
    let [old, author, new] = [Side::Base, Side::Author, Side::Template].map(|side| {
        let mut merged = document.clone();
        merge_table(
            base.as_table(),
            merged.as_table_mut(),
            template.as_table(),
            false,
            side,
        );
        if let (Some(old), Some(new)) = (base.get("dependencies"), template.get("dependencies")) {
            merge_in_other_tables(old, merged.as_table_mut(), new, "dependencies", side);
        }
        with_comments_of(ours, merged.to_string())
    });
    Ok(lines::merge(&old, &author, &new))
}

/// A crate of the template's must move with it in every other table that names it.
fn merge_in_other_tables(old: &Item, ours: &mut dyn TableLike, new: &Item, done: &str, side: Side) {
    for (name, table) in ours.iter_mut().filter(|(name, _)| name.get() != done) {
        let Some(table) = table.as_table_like_mut() else {
            continue;
        };
        if !names_crates(&name) {
            merge_in_other_tables(old, table, new, "", side);
            continue;
        }
        for (key, mine) in table.iter_mut() {
            if let (Some(old), Some(new)) = (old.get(key.get()), new.get(key.get()))
                && meaning(old) != meaning(new)
            {
                merge_item(&key, Some(old), mine, new, true, side);
            }
        }
    }
}

fn merge_table(
    base: &dyn TableLike,
    ours: &mut dyn TableLike,
    theirs: &dyn TableLike,
    lists_crates: bool,
    side: Side,
) {
    // cargo allows nothing beside `workspace = true`.
    if ours.get("workspace").is_some_and(Item::is_bool) {
        return;
    }
    let dropped = base.iter().filter(|(key, _)| !theirs.contains_key(key));
    // The author's code may use a crate that the template no longer does.
    for (key, old) in dropped.filter(|_| !lists_crates) {
        if ours
            .get(key)
            .is_some_and(|mine| meaning(mine) == meaning(old))
            && !names_crates(key)
        {
            ours.remove(key);
        }
    }
    for (key, new) in theirs.iter() {
        let old = base.get(key);
        if old.is_some_and(|old| meaning(old) == meaning(new)) {
            continue;
        }
        match ours.get_mut(key) {
            Some(mine) => merge_item(key, old, mine, new, lists_crates, side),
            // The author deleted it.
            None if old.is_some() => {}
            None => {
                let spelling = theirs.key(key).cloned().unwrap_or(key.into());
                ours.entry_format(&spelling).or_insert(unplaced(new));
            }
        }
    }
}

fn merge_item(
    key: &str,
    old: Option<&Item>,
    mine: &mut Item,
    new: &Item,
    is_crate: bool,
    side: Side,
) {
    let is_bare = |item: &Item| item.is_str();
    if is_crate && !(is_bare(mine) && is_bare(new)) {
        let old = old.map(in_full);
        let new = in_full(new);
        let mut full = in_full(mine);
        // A crate that the author takes from git, a path or a workspace has no version to raise.
        let is_registered = full.get("version").is_some();
        if is_registered {
            merge_item(key, old.as_ref(), &mut full, &new, false, side);
        }
        if meaning(&full) != meaning(&in_full(mine)) {
            replace(mine, &full);
        }
        return;
    }
    let nothing = InlineTable::new();
    if let (Some(mine), Some(new)) = (mine.as_table_like_mut(), new.as_table_like()) {
        let old = old.and_then(Item::as_table_like).unwrap_or(&nothing);
        return merge_table(old, mine, new, names_crates(key), side);
    }
    if let (Some(mine), Some(new)) = (mine.as_array_mut(), new.as_array()) {
        return merge_list(old.and_then(Item::as_array), mine, new);
    }
    if (is_crate || key.ends_with("version"))
        && let (Some(have), Some(offered)) = (lowest_version(mine), lowest_version(new))
    {
        if have >= offered {
            return;
        }
        if !is_pinned(mine) {
            return replace(mine, new);
        }
    }
    match (old, side) {
        _ if meaning(mine) == meaning(new) => {}
        (Some(old), _) if meaning(old) == meaning(mine) => replace(mine, new),
        (_, Side::Author) => {}
        (_, Side::Template) => replace(mine, new),
        (Some(old), Side::Base) => replace(mine, old),
        (None, Side::Base) => *mine = Item::None,
    }
}

/// As a set: what the template added comes, and what it removed goes.
fn merge_list(old: Option<&toml_edit::Array>, mine: &mut toml_edit::Array, new: &toml_edit::Array) {
    let has = |list: &toml_edit::Array, item: &Value| {
        list.iter().any(|known| known.as_str() == item.as_str())
    };
    let was_there = |item: &Value| old.is_some_and(|old| has(old, item));
    let kubernetes = |item: &Value| match item.as_str()? {
        "earliest" => Some(0),
        "latest" => Some(u32::MAX),
        feature => feature.strip_prefix("v1_")?.parse().ok(),
    };
    // k8s-openapi takes exactly one version feature, and it must not go down.
    let newest = mine.iter().chain(new).filter_map(kubernetes).max();
    let is_outdated = |item: &Value| kubernetes(item).is_some_and(|minor| Some(minor) < newest);
    let is_dropped =
        |item: &Value| was_there(item) && !has(new, item) && kubernetes(item).is_none();

    for item in new
        .iter()
        .filter(|item| !was_there(item) && !is_outdated(item))
    {
        if !has(mine, item) {
            mine.push(item.clone().decorated(" ", ""));
        }
    }
    let before = mine.len();
    mine.retain(|item| !is_outdated(item) && !is_dropped(item));
    if mine.len() < before && !mine.to_string().contains(['\n', '#']) {
        mine.fmt();
    }
}

fn names_crates(key: &str) -> bool {
    key.ends_with("dependencies")
}

/// `"1"` as `{ version = "1" }`.
fn in_full(dependency: &Item) -> Item {
    match dependency.as_str() {
        Some(version) => toml_edit::value(InlineTable::from_iter([("version", version)])),
        None => dependency.clone(),
    }
}

fn lowest_version(requirement: &Item) -> Option<[u64; 3]> {
    let requirement = VersionReq::parse(requirement.as_str()?).ok()?;
    let bound = requirement.comparators.first();
    Some(bound.map_or([u64::MAX; 3], |bound| {
        [
            bound.major,
            bound.minor.unwrap_or(0),
            bound.patch.unwrap_or(0),
        ]
    }))
}

/// Whether the author has ruled out later versions.
fn is_pinned(requirement: &Item) -> bool {
    let requirement = requirement
        .as_str()
        .and_then(|text| VersionReq::parse(text).ok());
    let mut bounds = requirement
        .iter()
        .flat_map(|requirement| &requirement.comparators);
    bounds.any(|bound| matches!(bound.op, Op::Exact | Op::Less | Op::LessEq))
}

/// Keeps the comment beside a value.
fn replace(mine: &mut Item, new: &Item) {
    let decor = mine.as_value().map(|value| value.decor().clone());
    *mine = new.clone();
    if let (Some(decor), Some(value)) = (decor, mine.as_value_mut()) {
        *value.decor_mut() = decor;
        if let Some(table) = value
            .as_inline_table_mut()
            .filter(|table| !table.to_string().contains('\n'))
        {
            table.fmt();
        }
    }
}

/// A table remembers its place in the template, which means nothing in the author's file.
fn unplaced(item: &Item) -> Item {
    let mut item = item.clone();
    if let Some(table) = item.as_table_mut() {
        table.set_position(None);
        table
            .iter_mut()
            .for_each(|(_, inner)| *inner = unplaced(inner));
    }
    item
}

/// Equal for two items that differ only in how they are written.
fn meaning(item: &Item) -> Meaning {
    let value = item.clone().into_value().ok();
    let value = value.map(serde::de::IntoDeserializer::into_deserializer);
    let parsed = value.map(|deserializer: toml_edit::de::ValueDeserializer| {
        serde::Deserialize::deserialize(deserializer)
    });
    parsed.and_then(Result::ok).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_merge_by_key_and_never_go_down() {
        for [base, ours, theirs, expected] in [
            ["a = '1'", "a = '1' # why", "a = '2'", "a = '2' # why"],
            ["a = '1'", "a = '3'", "a = '2'", "a = '3'"],
            ["a = '1'", "a = '1.9.2'", "a = '1.10'", "a = '1.10'"],
            [
                "a = '1'",
                "a.workspace = true\n[workspace.dependencies]\na = '1'",
                "a = '2'",
                "a.workspace = true\n[workspace.dependencies]\na = '2'",
            ],
            [
                "a = '1'",
                "a = '1'\n[dev-dependencies]\na = '1'",
                "a = '2'",
                "a = '2'\n[dev-dependencies]\na = '2'",
            ],
            [
                "",
                "[lints]\nworkspace = true",
                "[lints.clippy]\nx = 1",
                "[lints]\nworkspace = true",
            ],
            ["[p]\nurl = 'x/#a'", "[p]\nurl = 'x/#a'", "[p]", "[p]"],
            [
                "a = { version = '1', features = ['v1_33'] }",
                "a = { version = '1', features = ['latest'] }",
                "a = { version = '1', features = ['v1_34'] }",
                "a = { version = '1', features = ['latest'] }",
            ],
            ["a = '2'", "a = '2'", "a = '1'", "a = '2'"],
            ["a = '1'", "a = '*'", "a = '2'", "a = '*'"],
            ["a = '1'", "b = '1'", "a = '2'", "b = '1'"],
            ["a = '1'", "a = '1'", "b = '1'", "a = '1'\nb = '1'"],
            [
                "a = '1'",
                "a = { path = 'x' }",
                "a = '2'",
                "a = { path = 'x' }",
            ],
            [
                "a = '1'",
                "a.workspace = true",
                "a = '2'",
                "a.workspace = true",
            ],
            [
                "a = '1'",
                "a = { version = '1', features = ['x'] }",
                "a = '2'",
                "a = { version = '2', features = ['x'] }",
            ],
            [
                "a = '1'",
                "a = '3' # why",
                "a = { version = '2', features = ['y'] }",
                "a = { version = '3', features = ['y'] } # why",
            ],
            [
                "a = { version = '1', features = ['old', 'v1_33'] }",
                "a = { version = '1', features = ['old', 'mine', 'v1_33'] }",
                "a = { version = '1', features = ['v1_34'] }",
                "a = { version = '1', features = ['mine', 'v1_34'] }",
            ],
            [
                "a = { version = '1', features = ['v1_33'] }",
                "a = { version = '1', features = ['v1_35'] }",
                "a = { version = '1', features = ['v1_34'] }",
                "a = { version = '1', features = ['v1_35'] }",
            ],
            [
                "a = '1'",
                "[dependencies.a]\nversion = '1'",
                "a = '2'",
                "[dependencies.a]\nversion = '2'",
            ],
        ] {
            let file = |keys: &str| format!("[dependencies]\n{keys}\n").replace('\'', "\"");
            let merged = merge(&file(base), &file(ours), &file(theirs)).unwrap();
            assert_eq!(merged, Ok(file(expected)), "{ours} with {theirs}");
        }
    }

    #[test]
    fn a_pin_below_the_new_version_is_a_conflict() {
        let [base, ours, theirs] =
            ["1", "=1.9", "2"].map(|requirement| format!("[dependencies]\na = {requirement:?}\n"));
        let marked = merge(&base, &ours, &theirs).unwrap().unwrap_err();
        assert!(marked.contains("<<<<<<< ours\na = \"=1.9\"\n"), "{marked}");
    }

    #[test]
    fn only_a_key_that_both_changed_is_a_conflict() {
        let merged = merge(
            "[p]\na = 1\nb = 1\ngone = 1\n",
            "[q]\nx = 1\n[p]\nb = 2\ngone = 1 # why\na = 1\n",
            "[p]\na = 3\nb = 3\n\n[new]\nn = 1\n",
        );
        let expected = "[q]\nx = 1\n[p]\n<<<<<<< ours\nb = 2\n||||||| original\nb = 1\n=======\n\
            b = 3\n>>>>>>> theirs\na = 3\n\n[new]\nn = 1\n# why\n";
        assert_eq!(merged.unwrap(), Err(expected.to_owned()));
    }
}
