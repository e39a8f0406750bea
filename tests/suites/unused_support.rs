//! The compiler takes every `pub` item of a library for used, so this test does its job for
//! tests/support. It compares names, and so misses an unused item whose name a suite has for
//! something else.

use std::{collections::BTreeSet, fs, path::PathBuf};

use opgen_test_support::repository;
use proc_macro2::{TokenStream, TokenTree};
use regex::Regex;
use walkdir::WalkDir;

#[test]
fn a_suite_uses_each_public_item_of_the_support_crate() {
    let mut suites = rust_files("tests");
    suites.retain(|file| !file.starts_with(repository().join("tests/support")));
    suites.retain(|file| !file.starts_with(repository().join("tests/fixtures")));
    suites.extend(rust_files("benches"));
    let used: BTreeSet<String> = suites
        .iter()
        .flat_map(|file| names_in(&fs::read_to_string(file).unwrap()))
        .collect();

    let mut unused = Vec::new();
    for file in rust_files("tests/support") {
        for name in public_names(&fs::read_to_string(&file).unwrap()) {
            if !used.contains(&name) {
                unused.push(format!("`{name}` in {}", file.display()));
            }
        }
    }
    assert!(
        unused.is_empty(),
        "no suite uses these, so make them private or `pub(crate)`:\n{}",
        unused.join("\n")
    );
}

#[test]
fn functions_constants_and_fields_are_public_items() {
    let source = "
        pub struct Shelf {
            pub height: u8,
            pub(crate) width: u8,
        }
        pub const LIMIT: u8 = 1;
        pub static SHARED: u8 = 1;
        pub async fn fill() {}
        fn empty() {}
    ";
    assert_eq!(public_names(source), ["height", "LIMIT", "SHARED", "fill"]);
}

#[test]
fn a_comment_or_a_string_is_no_use() {
    let names = names_in("/// Calls `pause`.\nfn wait() { check!(resume, \"kill\"); }");
    assert_eq!(names, ["doc", "fn", "wait", "check", "resume"]);
}

fn rust_files(folder: &str) -> Vec<PathBuf> {
    WalkDir::new(repository().join(folder))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

/// Types are left out, as a suite can use one that a function returns without ever naming it.
fn public_names(source: &str) -> Vec<String> {
    let declaration = Regex::new(r"(?m)^ *pub (?:(?:async |const )?fn |const |static )?(\w+)[:(<]");
    let declaration = declaration.unwrap();
    declaration
        .captures_iter(source)
        .map(|found| found[1].to_owned())
        .collect()
}

fn names_in(source: &str) -> Vec<String> {
    identifiers(source.parse().unwrap())
}

fn identifiers(tokens: TokenStream) -> Vec<String> {
    let names = tokens.into_iter().flat_map(|token| match token {
        TokenTree::Ident(name) => vec![name.to_string()],
        TokenTree::Group(group) => identifiers(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => Vec::new(),
    });
    names.collect()
}
