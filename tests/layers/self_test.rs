//! The checker, on small crates that break each rule and on some that only seem to.

use std::fs;

use crate::{check, crate_map::CrateMap, table};

const DOCUMENT: &str = "\
## Another crate

| Modules |
|---|
| `other` |

## This crate: `src/`

Text with `backticks`.

| Modules | Job |
|---|---|
| `top/` | Uses `bottom` |
| `left`, `right` | |
| `bottom` | |

| Another table |
|---|
| `other` |
";

const FILES: [(&str, &str); 7] = [
    (
        "lib.rs",
        "mod bottom; mod left; mod right; mod top; pub use top::A; pub use bottom::Low;",
    ),
    (
        "top/mod.rs",
        "mod a; mod b; pub use a::A; pub use crate::bottom::Low;",
    ),
    ("top/a.rs", "pub struct A;"),
    ("top/b.rs", "pub struct B;"),
    ("left.rs", ""),
    ("right.rs", ""),
    ("bottom.rs", "pub struct Low;"),
];

/// What is wrong with that crate once each text has been added to its file.
fn problems(additions: &[(&str, &str)], document: &str) -> [Vec<String>; 2] {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("top")).unwrap();
    for (file, text) in FILES {
        let added = additions.iter().filter(|it| it.0 == file).map(|it| it.1);
        fs::write(
            folder.path().join(file),
            text.to_owned() + &String::from_iter(added),
        )
        .unwrap();
    }
    let (map, rows) = (
        CrateMap::read(folder.path()),
        table::rows(document, "This crate"),
    );
    [check::layers(&map, &rows), check::cycles(&map)].map(Vec::from_iter)
}

#[test]
fn an_upward_import_fails_however_it_is_written() {
    for code in [
        "use crate::top;",
        "use crate::{bottom::Low, top::{self as renamed}};",
        "use super::top::*;",
        "use crate::A;",
        "use crate::top::Low;",
        "fn f() { crate::top::A::new(); }",
        "fn f(_: Vec<super::top::A>) {}",
        "fn f() { use crate::top::A; }",
        "fn f() { println!(\"{:?}\", (1, crate::top::A)); }",
        "mod inner { use super::super::top::A; }",
        "#[cfg(not(test))] use crate::top::A;",
    ] {
        let [found, _] = problems(&[("left.rs", code)], DOCUMENT);
        assert_eq!(
            found,
            ["left.rs imports `top`, which is above it"],
            "{code}"
        );
    }
}

#[test]
fn an_import_from_the_same_row_or_the_root_fails() {
    for (code, expected) in [
        (
            "use crate::right::R;",
            "left.rs imports `right`, which is beside it",
        ),
        (
            "use crate::Root;",
            "left.rs imports `lib`, which is above it",
        ),
    ] {
        assert_eq!(problems(&[("left.rs", code)], DOCUMENT)[0], [expected]);
    }
}

#[test]
fn the_table_must_list_exactly_the_modules() {
    let [found, _] = problems(&[], &DOCUMENT.replace("`right`", "`gone`"));
    let expected = [
        "`gone` is in the table, but is no module",
        "`right` is not in the table",
    ];
    assert_eq!(found, expected);
}

#[test]
#[should_panic(expected = "found no table")]
fn a_missing_table_fails() {
    table::rows(DOCUMENT, "No such crate");
}

#[test]
fn a_cycle_between_files_fails() {
    for (additions, expected) in [
        (
            [
                ("top/a.rs", "use super::b::B;"),
                ("top/b.rs", "use super::A;"),
            ],
            "a cycle: top/a.rs -> top/b.rs -> top/a.rs",
        ),
        (
            [
                ("top/mod.rs", "fn f() { b::g() }"),
                ("top/b.rs", "use crate::top; fn g() { top::f() }"),
            ],
            "a cycle: top/b.rs -> top/mod.rs -> top/b.rs",
        ),
    ] {
        assert_eq!(problems(&additions, DOCUMENT), [vec![], vec![expected]]);
    }
}

#[test]
fn what_only_looks_like_a_breach_passes() {
    for addition in [
        ("left.rs", "use crate::bottom::Low;"),
        ("left.rs", "use crate::Low;"),
        ("left.rs", "use other_crate::top::A; use digest::digest;"),
        (
            "left.rs",
            "/// See [`crate::top`].\nfn f(top: u8) -> &str { \"crate::top\" }",
        ),
        ("left.rs", "#[cfg(test)] mod tests { use crate::top::A; }"),
        ("top/b.rs", "use super::A; pub(in crate::top) fn f() {}"),
        ("top/b.rs", "use crate::top; fn f(_: top::A) {}"),
    ] {
        assert_eq!(
            problems(&[addition], DOCUMENT).concat(),
            [""; 0],
            "{addition:?}"
        );
    }
}
