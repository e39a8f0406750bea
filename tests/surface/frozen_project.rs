use regex::Regex;

use crate::releases::Release;

/// By name only: the compiler judges the uses themselves, in the `release` suite.
#[test]
fn each_frozen_project_names_every_public_item_of_its_release() {
    let item =
        Regex::new(r"^(?:#\S+ )?pub (?:[a-z]+ )*opgen_\w+(?:<.*?>)?(?:::(\w+)(?:<[\w, ]*>)?)+");
    let item = item.unwrap();
    for release in Release::all() {
        let mut files = release.project().files();
        files.retain(|path, _| path.starts_with("src/") || path.starts_with("tests/"));
        let code: String = files.into_values().collect();
        let words: Vec<&str> = code
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        for surface in ["opgen-runtime", "opgen-testkit"] {
            let mut facts = release.recorded(surface);
            // An associated type is used without being named.
            facts.retain(|it| !(it.starts_with("pub type ") && it.contains(" in impl")));
            let names = facts.iter().filter_map(|fact| item.captures(fact));
            let names: Vec<&str> = names.map(|it| it.get(1).unwrap().as_str()).collect();
            let unused: Vec<_> = names.iter().filter(|it| !words.contains(it)).collect();
            assert!(
                !names.is_empty() && unused.is_empty(),
                "the project of {} does not use {unused:?} of {surface}; \
                 use them in tests/fixtures/released/edits before freezing it",
                release.version
            );
        }
    }
}

#[test]
fn a_released_project_must_be_upgraded_before_any_other_command() {
    for release in Release::all() {
        let project = release.project();
        for command in ["gen", "create api --kind Later"] {
            project.refuses(command, &["`opgen upgrade`"]);
        }
        project.opgen("upgrade").ok();
        project.opgen("create api --kind Later").ok();
    }
}

#[test]
fn an_upgrade_sets_the_vendored_copy_of_a_released_project_apart() {
    for release in Release::all() {
        let project = release.project();
        project.opgen("upgrade").ok();
        let manifest: toml_edit::DocumentMut = project.read("Cargo.toml").parse().unwrap();
        let workspace = &manifest["workspace"];
        assert_eq!(workspace["exclude"][0].as_str(), Some("opgen-runtime"));
        let members = workspace.get("members").map(ToString::to_string);
        assert!(!members.unwrap_or_default().contains("opgen-runtime"));
        for file in ["LICENSE", ".gitattributes", "rustfmt.toml"] {
            assert!(
                project.root.join("opgen-runtime").join(file).exists(),
                "{file}"
            );
        }
    }
}

#[test]
fn an_upgrade_does_not_keep_a_released_runtime_that_is_ejected() {
    for release in Release::all() {
        let project = release.project();
        let settings = project.read("opgen.toml");
        project.write(
            "opgen.toml",
            &format!("eject = [\"opgen-runtime\"]\n{settings}"),
        );
        project.refuses("upgrade --force", &["runtime of another opgen", "`eject`"]);
    }
}
