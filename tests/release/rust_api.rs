//! The public API of the runtime and the test kit, as `opgen init` vendors them.

use std::{fs, sync::LazyLock};

use crate::{
    api_listing::{self, CLOSED},
    releases::{Facts, POLICY, Release, assert_kept, breaks},
    support::*,
};

static LISTINGS: LazyLock<[(&str, Facts); 2]> = LazyLock::new(|| {
    let project = Project::init("api-listing", "");
    // The operator only chooses the features, so that the dependencies of other tests serve here.
    let manifest = project.read("Cargo.toml");
    // cargo documents no dependency that only the tests have.
    let manifest = manifest.replace("[dev-dependencies]\n", "");
    project.write("Cargo.toml", &format!("{manifest}\n[lib]\ndoc = false\n"));
    let crates = ["opgen-runtime", "opgen-testkit"];
    let output = |name: &str| {
        let file = format!("target/projects/doc/{}.json", name.replace('-', "_"));
        repository().join(file)
    };
    // Should cargo think the docs fresh, an earlier run's must not be read.
    for stale in crates.map(output).iter().filter(|it| it.exists()) {
        fs::remove_file(stale).unwrap();
    }
    let mut cargo = project.command("cargo");
    cargo.args(["doc", "--locked", "--no-deps"]);
    cargo.args(crates.map(|name| format!("--package={name}")));
    cargo.arg("--package=api-listing");
    // A flag that differs each time has cargo run rustdoc again.
    let run = local::unique_name("run").unwrap().replace('-', "_");
    cargo.env("RUSTDOCFLAGS", format!("--cfg={run}"));
    Outcome::of(cargo.env("RUSTDOC", repository().join("scripts/rustdoc-json"))).ok();
    crates.map(|name| (name, api_listing::facts(&output(name))))
});

#[test]
fn the_released_api_of_the_runtime_stays() {
    let (name, facts) = &LISTINGS[0];
    assert_kept(name, facts);
    assert_additions_can_grow(name, facts);
}

#[test]
fn the_released_api_of_the_test_kit_stays() {
    let (name, facts) = &LISTINGS[1];
    assert_kept(name, facts);
    assert_additions_can_grow(name, facts);
}

fn assert_additions_can_grow(name: &str, facts: &Facts) {
    let released = Release::all().into_iter().flat_map(|it| it.recorded(name));
    let closed = closed_additions(&released.collect(), facts).join("\n  ");
    assert!(
        closed.is_empty(),
        "new in {name}, and unable to grow:\n  {closed}\n\
         Make a type opaque or #[non_exhaustive], and seal a trait.\n{POLICY}"
    );
}

fn closed_additions(released: &Facts, current: &Facts) -> Vec<String> {
    let added = current.difference(released);
    added.filter(|it| it.ends_with(CLOSED)).cloned().collect()
}

const LIBRARY: &str = "
mod inner {
    #[derive(Clone)]
    pub struct Handle<K>(K, u8);
    impl<K: Send> Handle<K> {
        pub fn get(&self, name: &str) -> Option<u8> { None }
    }
    pub trait Sealed {}
    impl<K> Sealed for Handle<K> {}
}
pub use inner::Handle;
pub enum Change { Create, Update { old: u8 } }
#[non_exhaustive]
pub enum State { Ready }
pub struct Env { pub name: String, secret: u8 }
pub trait Param: inner::Sealed { fn first(); }
pub struct Token(u8);
pub type Answer<T = u8> = Option<T>;
pub trait Open { fn only(); }
#[doc(hidden)]
pub fn internal() {}
";

#[test]
fn the_listing_tells_a_break_from_an_addition() {
    let end = "pub fn internal() {}";
    let added = |item: &str| format!("{end} {item}");
    let cases = [
        ["inner", "elsewhere", ""],
        ["Sealed", "Private", ""],
        ["name: &str", "key: &str", ""],
        ["None }", "None } pub fn list(&self) {}", ""],
        ["(Clone)", "(Clone, Debug)", ""],
        ["{ Ready }", "{ Ready, Failed }", ""],
        ["secret: u8", "pub more: u8, secret: u16", ""],
        ["fn first();", "fn first(); fn second();", ""],
        ["fn only();", "fn only(); fn provided() {}", ""],
        ["Token(u8);", "Token { id: u8 }", ""],
        ["fn internal", "fn renamed", ""],
        [end, &added("pub struct Opaque(u8);"), ""],
        ["pub fn get", "fn get", "Handle<K>::get"],
        ["name: &str", "name: String", "get(&self, &str)"],
        ["Option<u8>", "Option<u16>", "-> std::Option<u8>"],
        ["K: Send", "K: Send + Sync", "in impl<K: std::Send>"],
        ["#[derive(Clone)]", "", "std::Clone for library::Handle"],
        ["secret: u8", "secret: *const u8", "Send for library::Env"],
        ["<T = u8>", "<T>", "has a default for T"],
        ["pub name", "name", "Env::name"],
        ["{ Create,", "{ Create, Delete,", "Change requires Delete"],
        ["old: u8", "old: u8, new: u8", "Update requires new"],
        [
            "pub enum Change",
            "#[non_exhaustive] pub enum Change",
            "enum",
        ],
        ["fn only();", "fn only(); fn more();", "Open requires more"],
        [
            "trait Open",
            "trait Open: inner::Sealed",
            "Open is exhaustive",
        ],
        [end, &added("pub enum New { A }"), "New is exhaustive"],
        [end, &added("pub struct New(pub u8);"), "is exhaustive"],
        [
            end,
            &added("pub trait New { fn f(); }"),
            "New is exhaustive",
        ],
    ];
    let released = list_each(&cases.map(|_| LIBRARY.to_owned()));
    let edited = list_each(&cases.map(|[old, new, _]| LIBRARY.replace(old, new)));
    for (index, [old, new, expected]) in cases.into_iter().enumerate() {
        assert_has(LIBRARY, &[old]);
        let report = [breaks, closed_additions].map(|find| find(&released[index], &edited[index]));
        let report = report.concat().join("\n");
        assert!(
            report.contains(expected) && report.is_empty() == expected.is_empty(),
            "{old:?} to {new:?} should report {expected:?}, not {report:?}"
        );
    }
}

/// As the modules of one crate, because a run of rustdoc for each would be slow.
fn list_each(sources: &[String]) -> Vec<Facts> {
    let folder = Project::empty("listing");
    let modules = sources.iter().enumerate();
    let modules = modules.map(|(index, source)| format!("pub mod m{index} {{ {source} }}"));
    folder.write("library.rs", &modules.collect::<String>());
    let rustdoc = repository().join("scripts/rustdoc-json");
    folder
        .run(rustdoc, "--edition=2024 --out-dir=. library.rs")
        .ok();
    let all = api_listing::facts(&folder.root.join("library.json"));
    let of_module = |index| {
        let module = format!("::m{index}::");
        let facts = all.iter().filter(|it| it.contains(&module));
        facts.map(|it| it.replace(&module, "::")).collect()
    };
    (0..sources.len()).map(of_module).collect()
}
