//! `--separate-crate`, as far as the files show it. `make test-generated` compiles the result.

use serde_json::{Map, json};

use crate::support::*;

const ROOT: &str = "src/imported.rs";
const MANIFEST: &str = "imported/Cargo.toml";
const API: &str = "src/api/mod.rs";
const APART: &str = "--external --separate-crate";

/// Returns the command that imports it.
fn import(project: &Project, group: &str, kind: &str, fields: usize) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let fields = (0..fields).map(|it| (format!("field{it}"), json!({"type": "string"})));
    let spec = json!({"type": "object", "properties": Map::from_iter(fields)});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}.example.com")},
        "spec": {"group": format!("{group}.example.com"), "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {
                "openAPIV3Schema": {"type": "object", "properties": {"spec": spec}},
            }}],
        },
    });
    project.write(&format!("../{plural}.json"), &crd.to_string());
    format!("create api --from-crd ../{plural}.json")
}

#[test]
fn the_crate_comes_with_its_first_kind_and_goes_with_its_last() {
    for (flags, is_from_windows) in [("", false), ("--kind MyApp", false), ("--kind MyApp", true)] {
        let project = Project::init("apart", flags);
        for (path, text) in project.files().into_iter().filter(|_| is_from_windows) {
            project.write(&path, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
        }
        let mut earlier = Vec::new();
        for (group, kind, flags) in [
            ("north", "Depot", APART),
            ("north", "Ramp", "--external"),
            ("east", "Dock", APART),
            ("west", "Quay", "--external"),
        ] {
            earlier.push((project.files(), kind));
            let import = import(&project, group, kind, 1);
            project.opgen(&format!("{import} {flags}")).ok();
        }
        assert_has(
            project.read(ROOT),
            &["    pub mod east;\n    pub mod north;\n}"],
        );
        assert_has(
            project.read(API),
            &["pub mod west;", "pub use apart_imported::api::*;"],
        );
        assert_lacks(project.read(API), &["north", "east"]);
        assert_has(project.read("src/api/north/v1/mod.rs"), &["depot", "ramp"]);

        for (files, kind) in earlier.into_iter().rev() {
            let deleted = project.opgen(&format!("delete api --kind {kind}")).ok();
            assert_lacks(deleted.stderr, &["kept", "still name"]);
            assert_same_files(&project.files(), &files, kind);
        }
    }
}

#[test]
fn a_large_import_names_the_flag_which_then_moves_its_group() {
    let [project, direct] = [(); 2].map(|()| Project::init("apart", "--kind MyApp"));
    let small = import(&project, "north", "Depot", 10);
    let imported = project.opgen(&format!("{small} --external")).ok();
    assert_lacks(imported.stderr, &["--separate-crate"]);
    let large = import(&project, "north", "Depot", 1000);
    let imported = project.opgen(&format!("{large} --external --force")).ok();
    assert_has(imported.stderr, &["--external --separate-crate --force"]);

    let moved = project.opgen(&format!("{large} {APART} --force")).ok();
    assert_lacks(moved.stderr, &["--separate-crate"]);
    let large = import(&direct, "north", "Depot", 1000);
    direct.opgen(&format!("{large} {APART}")).ok();
    assert_same_files(&project.files(), &direct.files(), "moving");
}

#[test]
fn the_projects_own_kinds_and_files_stay_out_of_it() {
    let project = Project::init("apart", "--kind MyApp");
    let neighbour = import(&project, "apps", "Ramp", 1);
    let refusal = ["MyApp of apps.example.com is the project's own"];
    project.refuses(&format!("{neighbour} {APART}"), &refusal);

    let import = import(&project, "north", "Depot", 1);
    project.write(ROOT, "pub fn mine() {}\n");
    let refusal = ["src/imported.rs is in the way"];
    project.refuses(&format!("{import} {APART} --force"), &refusal);
    std::fs::remove_file(project.root.join(ROOT)).unwrap();

    project.opgen(&format!("{import} {APART}")).ok();
    let cure = ["move the line `pub mod north;` from src/imported.rs to src/api/mod.rs"];
    project.refuses("create api --group north --kind Yard", &cure);
    project.refuses(&format!("{import} --force"), &cure);
    project.replace(ROOT, "pub mod north;", "");
    project.replace(API, "pub mod apps;", "pub mod apps;\npub mod north;");
    project.opgen("create api --group north --kind Yard").ok();
}

#[test]
fn an_upgrade_gives_it_the_operators_dependencies() {
    let project = Project::init("apart", "");
    let import = import(&project, "north", "Depot", 1);
    project.opgen(&format!("{import} {APART}")).ok();
    assert_lacks(project.read(MANIFEST), &["v1_"]);

    project.replace(
        "Cargo.toml",
        "serde_json = \"1\"",
        "serde_json = \"1.99\" # Mine.",
    );
    project.replace(
        "Cargo.toml",
        "schemars = \"1\"",
        "schemars.path = \"../fork\"",
    );
    project.opgen("upgrade --allow-dirty").ok();
    let followed = [
        "serde_json = \"1.99\"\n",
        "schemars = { path = \"../../fork\" }\n",
    ];
    assert_has(project.read(MANIFEST), &followed);
    project.replace(
        "Cargo.toml",
        "[workspace]",
        "[workspace]\nmembers = [\"imported\"]",
    );
    project.opgen("delete api --kind Depot").ok();
    assert_lacks(project.read("Cargo.toml"), &["imported"]);
    assert!(!project.root.join(MANIFEST).exists());
}

#[test]
fn a_move_names_the_other_kinds_and_drops_nothing_of_the_authors() {
    let project = Project::init("apart", "");
    let [depot, ramp] = ["Depot", "Ramp"].map(|it| import(&project, "north", it, 1));
    project.opgen(&format!("{depot} --external")).ok();
    for declaration in [
        "/// Mine.\npub mod north;\n",
        "pub mod north { pub mod v1; }\n",
    ] {
        project.write(API, declaration);
        project.refuses(
            &format!("{ramp} {APART} --force"),
            &["only a plain `pub mod` line"],
        );
    }
    project.write(API, "pub mod north;\n");
    let moved = project.opgen(&format!("{ramp} {APART}")).ok();
    assert_has(moved.stderr, &["move to the separate crate too", "Depot"]);
}
