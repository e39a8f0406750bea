//! Each edit is tried with both line endings, with and without a byte order mark.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::project::StagedFiles;

const STYLES: [(&str, &str); 4] = [
    ("", "\n"),
    ("", "\r\n"),
    ("\u{feff}", "\n"),
    ("\u{feff}", "\r\n"),
];

fn styled(text: &str, (mark, line_ending): (&str, &str)) -> String {
    format!("{mark}{}", text.replace('\n', line_ending))
}

fn project(files: &[(&str, &str)]) -> (TempDir, StagedFiles) {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let staged = StagedFiles::new(folder.path());
    (folder, staged)
}

fn module(path: &str) -> Vec<String> {
    path.split("::").map(str::to_owned).collect()
}

fn changed(staged: &StagedFiles) -> Vec<(&str, &str)> {
    let changes = staged.changes();
    Vec::from_iter(changes.map(|(path, change)| (path, change.new.as_deref().unwrap_or("removed"))))
}

fn controller() -> Registration {
    Registration::Controller("c".to_owned())
}

#[test]
fn a_module_is_declared_in_its_place_and_undeclared_without_trace() {
    for (path, before, after) in [
        ("m", "mod a;\nmod z;\n", "mod a;\npub mod m;\nmod z;\n"),
        (
            "m10",
            "mod m2;\nmod m11;\n",
            "mod m2;\npub mod m10;\nmod m11;\n",
        ),
        ("m", "mod a; // Café.\n", "mod a; // Café.\npub mod m;\n"),
        (
            "m",
            "// About z.\n/// Z.\nmod z;\n",
            "pub mod m;\n// About z.\n/// Z.\nmod z;\n",
        ),
        (
            "m",
            "//! Crate.\n\nuse a::B;\n",
            "//! Crate.\n\npub mod m;\n\nuse a::B;\n",
        ),
        ("m", "// mod m;\n", "// mod m;\n\npub mod m;\n"),
        (
            "m",
            "mod a;\n#[cfg(test)]\nmod b;\n",
            "mod a;\npub mod m;\n#[cfg(test)]\nmod b;\n",
        ),
        (
            "p::m",
            "mod p {\n\tmod a;\n}\n",
            "mod p {\n\tmod a;\n\tpub mod m;\n}\n",
        ),
        ("p::m", "mod p {}\n", "mod p {\n    pub mod m;\n}\n"),
    ] {
        for style in STYLES {
            let (_folder, mut staged) = project(&[(LIBRARY, &styled(before, style))]);
            for _ in 0..2 {
                declare_modules(&mut staged, &module(path)).unwrap();
                assert_eq!(changed(&staged), [(LIBRARY, &*styled(after, style))]);
            }
            undeclare_module(&mut staged, &module(path), false).unwrap();
            assert_eq!(changed(&staged), [], "{before:?} in {style:?}");
        }
    }
}

#[test]
fn missing_parents_come_and_go_with_their_module() {
    let (_folder, mut staged) = project(&[(LIBRARY, "mod a;\n"), ("src/a.rs", "mod x;\n")]);
    declare_modules(&mut staged, &module("a::b::c")).unwrap();
    assert_eq!(
        changed(&staged),
        [
            ("src/a.rs", "pub mod b;\nmod x;\n"),
            ("src/a/b/mod.rs", "pub mod c;\n")
        ]
    );
    undeclare_module(&mut staged, &module("a::b::c"), false).unwrap();
    assert_eq!(changed(&staged), []);
}

#[test]
fn a_module_that_cannot_be_declared_is_refused_with_its_line() {
    let deep = format!("const A: u8 = {}1{};", "(".repeat(101), ")".repeat(101));
    for (library, expected) in [
        (
            "\nmod m {}",
            "src/lib.rs:2: module `m` is not in a file of its name",
        ),
        (
            "#[path = \"x.rs\"] mod m;",
            "src/lib.rs:1: module `m` is not in a file of its name",
        ),
        (
            "\u{feff}mod a;\r\nmod 1;",
            "src/lib.rs:2:5: expected identifier",
        ),
        (&deep, "src/lib.rs:1:115: brackets nest more than 100 deep"),
    ] {
        let (_folder, mut staged) = project(&[(LIBRARY, library)]);
        assert_eq!(
            declare_modules(&mut staged, &module("m"))
                .unwrap_err()
                .cause,
            expected
        );
    }
}

#[test]
fn a_declaration_that_the_author_added_to_goes_only_by_force() {
    for declaration in ["/// Mine.\npub mod m;", "pub /* mine */ mod m;", "mod m {}"] {
        let (_folder, mut staged) = project(&[(LIBRARY, &format!("mod a;\n{declaration}\n"))]);
        let refusal = undeclare_module(&mut staged, &module("m"), false).unwrap_err();
        assert_eq!(
            refusal.cause,
            "src/lib.rs:2: you have added to the declaration of `m`"
        );
        undeclare_module(&mut staged, &module("m"), true).unwrap();
        assert_eq!(changed(&staged), [(LIBRARY, "mod a;\n")]);
    }
}

#[test]
fn a_call_joins_the_chain_and_leaves_without_trace() {
    // `^` marks where the call goes.
    for (path, marked, call) in [
        (
            LIBRARY,
            "fn f() {\n    Operator::new(A)^\n}\n",
            "\n        .controller(c::controller())",
        ),
        (
            LIBRARY,
            "fn f() {\n\tOperator::new(A)\n\t\t.crd::<B>() // Café.^\n}\n",
            "\n\t\t.controller(c::controller())",
        ),
        (
            LIBRARY,
            "fn f() {\n    x::Operator::new(A)\n        .state(1)^\n        .run()\n}\n",
            "\n        .controller(c::controller())",
        ),
        (
            LIBRARY,
            "// Operator::new(A)\nfn f() { Operator::new(A)^; }\n#[test]\nfn t() { Operator::new(A); }\n",
            "\n    .controller(c::controller())",
        ),
        (
            LIBRARY,
            "mod m {\n    fn f() { Operator::new(A)^ }\n}\n",
            "\n        .controller(crate::c::controller())",
        ),
        (
            "src/setup.rs",
            "fn f() { Operator::new(A)^ }\n",
            "\n    .controller(crate::c::controller())",
        ),
        (
            "src/main.rs",
            "fn f() { Operator::new(A)^ }\n",
            "\n    .controller(demo::c::controller())",
        ),
    ] {
        for style in STYLES {
            let [before, after] =
                ["", call].map(|inserted| styled(&marked.replace('^', inserted), style));
            let (_folder, mut staged) = project(&[(path, &before)]);
            for _ in 0..2 {
                register(&mut staged, "demo", &controller()).unwrap();
                assert_eq!(changed(&staged), [(path, &*after)]);
            }
            assert_eq!(
                unregister(&mut staged, "demo", &controller(), false).unwrap(),
                None
            );
            assert_eq!(changed(&staged), [], "{before:?}");
        }
    }
}

#[test]
fn an_operator_in_a_file_of_tests_is_no_second_chain() {
    let chain = "fn f() { Operator::new(A) }\n";
    for path in [
        "src/a/tests.rs",
        "src/a/tests/mod.rs",
        "src/a/tests/fake.rs",
    ] {
        let library = format!("mod a;\n{chain}");
        let parent = ("src/a.rs", "#[cfg(test)]\nmod tests;\n");
        let (_folder, mut staged) = project(&[(LIBRARY, &library), parent, (path, chain)]);
        register(&mut staged, "demo", &controller()).unwrap();
        assert_eq!(changed(&staged).len(), 1, "{path}");
        assert!(
            staged
                .read(LIBRARY)
                .unwrap()
                .unwrap()
                .contains(".controller(")
        );
    }
}

#[test]
fn registering_needs_exactly_one_chain() {
    for (library, expected) in [
        (
            "fn f() { MyOperator::new(A) }",
            "found no `Operator::new(...)` under src to register with",
        ),
        (
            "fn f() { Operator::new(A) }\nfn g() { Operator::new(B) }",
            "found more than one `Operator::new(...)` to register with:\n  src/lib.rs:1\n  src/lib.rs:2",
        ),
    ] {
        let (_folder, mut staged) = project(&[(LIBRARY, library)]);
        assert_eq!(
            register(&mut staged, "demo", &controller())
                .unwrap_err()
                .cause,
            expected
        );
    }
}

#[test]
fn a_call_that_the_author_added_to_goes_only_by_force() {
    for call in [
        ".controller(c::controller().workers(2))",
        ".controller(/* mine */ c::controller())",
    ] {
        let (_folder, mut staged) =
            project(&[(LIBRARY, &format!("fn f() {{ Operator::new(A){call} }}"))]);
        let mut remove = |force| {
            unregister(&mut staged, "demo", &controller(), force).map_err(|error| error.cause)
        };
        let wanted = ".controller(c::controller())";
        assert_eq!(
            remove(false),
            Err(format!("src/lib.rs:1: you have added to `{wanted}`"))
        );
        assert_eq!(remove(true), Ok(None));
        assert_eq!(remove(true), Ok(Some(wanted.to_owned())));
        assert_eq!(changed(&staged), [(LIBRARY, "fn f() { Operator::new(A) }")]);
    }
}

#[test]
fn a_template_gets_the_insertions_of_the_current_file() {
    let template = "use a::B;\n\nfn f() {\n    Operator::new(NEW)\n}\n";
    let current = "pub mod api;\nfn f() {\n    Operator::new(OLD)\n        .state(1)\n        .crd::<api::A>()\n}\n";
    let expected = "pub mod api;\n\nuse a::B;\n\nfn f() {\n    Operator::new(NEW)\n        .crd::<api::A>()\n}\n";
    assert_eq!(with_insertions(template, current).unwrap(), expected);
}

#[test]
fn a_new_version_is_a_copy_that_is_not_stored() {
    for (before, after) in [
        (
            r#"kind = "A", version = "v1""#,
            r#"kind = "A", version = "v2", storage = false"#,
        ),
        (
            r#"storage = true, version = "v1", kind = "A""#,
            r#"storage = false, version = "v2", kind = "A""#,
        ),
        (
            "\n    version = \"v1\", // Why.\n    kind = \"A\"\n",
            "\n    version = \"v2\",\n    storage = false, // Why.\n    kind = \"A\"\n",
        ),
    ] {
        let file = |settings| {
            format!("// Café, version = \"v1\".\n#[kube({settings})]\nstruct ASpec {{}}\n")
        };
        for style in STYLES {
            let (_folder, staged) = project(&[("a.rs", &styled(&file(before), style))]);
            assert_eq!(
                KindTypes::read(&staged, "a.rs", "A")
                    .unwrap()
                    .as_version("v2"),
                file(after)
            );
        }
    }
}

#[test]
fn a_field_is_portable_unless_its_type_is_the_files_own() {
    let text = r#"#[kube(kind = "B")] struct BSpec {}
        #[kube(kind = "A", status = "S")] struct ASpec { a: Option<u8>, b: Vec<Port>, c: Quantity }
        struct Quantity;"#;
    let (_folder, staged) = project(&[("a.rs", text)]);
    let types = KindTypes::read(&staged, "a.rs", "A").unwrap();
    assert_eq!((&*types.spec_name(), types.has_status()), ("ASpec", true));
    let fields = types.spec_fields();
    let fields = fields
        .iter()
        .map(|field| (&*field.name, field.portable_type.is_some()));
    assert_eq!(
        Vec::from_iter(fields),
        [("a", true), ("b", false), ("c", false)]
    );
    let missing = KindTypes::read(&staged, "a.rs", "C").err().unwrap();
    assert_eq!(
        missing.cause,
        r#"found no struct with #[kube(kind = "C")] in a.rs"#
    );
}

#[test]
fn a_path_in_a_schema_leads_to_its_rust_field() {
    let text = r#"// Café.
        #[kube(kind = "A", status = "AStatus")]
        struct ASpec { max_age: u8, ports: Vec<Port>, #[serde(flatten)] rest: Rest }
        struct Port { #[serde(rename = "no")] number: u16 }
        struct Rest { r#type: String }
        struct AStatus { ready: bool }"#;
    for style in STYLES {
        let (_folder, staged) = project(&[("src/api.rs", &styled(text, style))]);
        let index = TypeIndex::read(&staged).unwrap();
        for (path, expected) in [
            ("", "ASpec"),
            (".spec.maxAge", "max_age: u8"),
            (".spec.ports[*].no", "number: u16"),
            (".spec.ports[*].unknown", "ports: Vec<Port>"),
            (".spec.type", "r#type: String"),
            (".status.ready", "ready: bool"),
        ] {
            let found = index.locate("demo::api::A", path).unwrap();
            assert_eq!(&found.text[found.span], expected);
        }
    }
}

#[test]
fn a_file_names_a_module_by_any_path_but_not_in_a_comment() {
    for (path, text, expected) in [
        ("src/x.rs", "use crate::api::{v1::app::App};", true),
        ("src/api/v1/x.rs", "fn f(_: super::app::App) {}", true),
        ("tests/x.rs", "use demo::api::v1::app as renamed;", true),
        ("src/x.rs", "app, which does not parse", true),
        ("src/x.rs", "// crate::api::v1::app", false),
        ("src/x.rs", "use crate::api::v2::app::App;", false),
    ] {
        let (_folder, staged) = project(&[(path, text)]);
        let found = files_naming(&staged, "demo", &[module("api::v1::app")]).unwrap();
        assert_eq!(found, Vec::from_iter(expected.then_some(path)), "{text}");
    }
}
