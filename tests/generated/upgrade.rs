use std::fs;

use crate::support::{local::Program, *};

/// Each archive is an edited project as an earlier opgen left it. Never change one; add another.
#[test]
fn a_project_of_every_released_format_upgrades_and_builds() {
    let archives = fs::read_dir(repository().join("tests/fixtures/frozen")).unwrap();
    for archive in archives.map(|it| it.unwrap().path()) {
        let mut project = Project::empty("frozen");
        Outcome::of(project.command("tar").arg("-xzf").arg(archive)).ok();
        let settings: toml_edit::DocumentMut = project.read("opgen.toml").parse().unwrap();
        project.name = settings["name"].as_str().unwrap().to_owned();
        let edits = |project: &Project| {
            let mut files = project.files();
            files.values_mut().for_each(|text| {
                *text = text
                    .lines()
                    .filter(|line| line.contains("Edited: "))
                    .collect();
            });
            files.retain(|_, text| !text.is_empty());
            files
        };
        let before = edits(&project);
        assert!(before.len() >= 7, "{before:?}");

        project.opgen("upgrade").ok();
        project.opgen("create api --kind Later").ok();
        project
            .opgen("delete webhook --kind MyApp --defaulting")
            .ok();
        let runtime = |project: &Project| snapshot(&project.root.join("opgen-runtime"));
        let current = runtime(&Project::init("current", ""));
        assert_same_files(&runtime(&project), &current, "the runtime");
        project.backdate_runtime();
        project.opgen("gen").ok();
        project
            .run("cargo", "clippy --locked --all-targets -- -D warnings")
            .ok();
        project.helm(Program::Helm4, "lint --strict CHART").ok();

        assert_eq!(edits(&project), before);
        assert_has(project.read("config/rbac/role.yaml"), &["secrets"]);
        assert!(!project.root.join(".github").exists());
    }
}
