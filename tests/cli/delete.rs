use std::fs;

use crate::support::*;

/// Each `create`, with the `delete` that undoes it. Later ones build on earlier ones.
fn steps() -> Vec<(String, String)> {
    let awkward = repository().join("tests/fixtures/awkward-crd.yaml");
    let mirrored = [
        "api --kind Zebra",
        "api --kind Ant --controller=false",
        "api --kind Ant --resource=false",
        "api --group north --kind Depot",
        "api --group south --kind Depot",
        "webhook --group south --kind Depot --defaulting",
        "webhook --group south --kind Depot --programmatic-validation",
        "api --group north --kind Depot --version v2",
        "webhook --group north --kind Depot --version v2 --conversion --spoke v1",
        "webhook --group core --kind Pod --defaulting",
        "api --group core --kind Pod --resource=false",
        "api --group type --kind Match",
    ];
    let mut steps: Vec<_> = mirrored
        .map(|it| (it.to_owned(), it.replace(" --controller=false", "")))
        .into();
    let import = format!("api --from-crd {}", awkward.display());
    let external = fixture("stand-ins/service-monitors.yaml");
    let external = format!("api --external --from-crd {}", external.display());
    steps.push((external, "api --kind ServiceMonitor".to_owned()));
    steps.push((import, "api --kind Oddity".to_owned()));
    steps
}

#[track_caller]
fn assert_round_trip(project: &Project) {
    let mut earlier = Vec::new();
    for (create, delete) in steps() {
        earlier.push((project.files(), delete));
        project.opgen(&format!("create {create}")).ok();
    }
    for (files, delete) in earlier.into_iter().rev() {
        let deleted = project.opgen(&format!("delete {delete}")).ok();
        assert_lacks(deleted.stderr, &["kept", "found no", "still name"]);
        assert_same_files(&project.files(), &files, &delete);
    }
}

#[test]
fn create_then_delete_gives_back_the_same_bytes() {
    let project = Project::init("round-trip", "");
    assert_round_trip(&project);
    assert!(!project.root.join("src/api").exists());
}

#[test]
fn it_does_so_in_rearranged_code_saved_on_windows() {
    let project = Project::init("round-trip", "--kind MyApp");
    fs::remove_dir_all(project.root.join("src/controllers")).unwrap();
    fs::remove_file(project.root.join("src/api/mod.rs")).unwrap();
    project.write(
        "src/controllers.rs",
        "//! Grüße\n#[cfg(test)]\nmod tests {}",
    );
    project.write(
        "src/lib.rs",
        "#![allow(unused)]\npub mod api { pub mod apps; }\n#[cfg(unix)]\npub mod controllers; // 世界\n\
         pub mod webhooks {}\n\
         pub fn operator() -> Operator { let it = Operator::new(\"x\").crd::<api::apps::v1::my_app::MyApp>(); it }\n",
    );
    project.replace("opgen.toml", "\"MyApp\"", "'MyApp'   # é");
    project.write("opgen.toml", project.read("opgen.toml").trim_end());
    for (path, text) in project.files() {
        project.write(&path, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    assert_round_trip(&project);
}

#[test]
fn a_kind_keeps_its_files_when_its_namesake_goes() {
    let project = Project::init("namesakes", "");
    let empty = project.files();
    for group in ["north", "south"] {
        project
            .opgen(&format!("create api --group {group} --kind Depot"))
            .ok();
    }
    project.refuses("delete api --kind Depot", &["south.example.com", "--group"]);
    project.opgen("delete api --group north --kind Depot").ok();
    project
        .opgen("create webhook --kind Depot --defaulting")
        .ok();
    assert_has(project.read("src/lib.rs"), &["webhooks::south_depot::"]);
    project.opgen("delete api --kind Depot").ok();
    assert_same_files(&project.files(), &empty, "both");
}

#[test]
fn what_the_author_added_to_a_registration_or_declaration_is_not_lost() {
    for (file, old, new) in [
        (
            "src/lib.rs",
            "my_app::controller()",
            "my_app::controller().concurrency(2)",
        ),
        (
            "src/lib.rs",
            "my_app::controller()",
            "my_app::controller() /* why */",
        ),
        ("src/controllers/mod.rs", "pub mod", "/// Ours.\npub mod"),
        ("src/controllers/mod.rs", "pub mod", "pub mod /* ours */"),
    ] {
        let project = Project::init("added-to", "--kind MyApp");
        project.replace(file, old, new);
        project.refuses(
            "delete api --kind MyApp",
            &[&format!("{file}:"), "you have added"],
        );
        project.opgen("delete api --kind MyApp --force").ok();
        assert_lacks(project.read("src/lib.rs"), &["my_app", "controllers"]);
    }

    let project = Project::init("added-to", "--kind MyApp");
    project.replace(
        "src/lib.rs",
        "api::apps::v1::my_app::MyApp>()",
        "MyApp>() // Imported.",
    );
    project.replace("src/lib.rs", "controller())", "controller()).state(1)");
    project.replace("src/controllers/mod.rs", ";", "; // Ours.");
    let deleted = project.opgen("delete api --kind MyApp").ok();
    assert_has(
        deleted.stderr,
        &["found no `.crd::<api::apps::v1::my_app::MyApp>()`"],
    );
    assert_has(
        project.read("src/lib.rs"),
        &["// Imported.\n        .state(1)"],
    );
    assert_has(project.read("src/controllers/mod.rs"), &["// Ours."]);
}

#[test]
fn code_that_names_what_went_is_listed_however_it_does_so() {
    let project = Project::init("named", "--kind MyApp");
    let users = [
        (
            "src/grouped.rs",
            "use crate::api::apps::{v1::{my_app as it, other}};",
        ),
        (
            "src/api/apps/v1/sibling.rs",
            "mod inner { use super::super::my_app::*; }",
        ),
        ("src/imported.rs", "fn f(_: Vec<v1::my_app::MyApp>) {}"),
        ("tests/outside.rs", "use named::api::apps::v1::my_app;"),
    ];
    users
        .iter()
        .for_each(|(path, text)| project.write(path, text));
    project.write("src/namesake.rs", "use crate::api::zoo::v1::my_app::MyApp;");
    let deleted = project.opgen("delete api --kind MyApp").ok();
    assert_has(&deleted.stderr, &users.map(|(path, _)| path));
    assert_lacks(&deleted.stderr, &["namesake"]);
}

#[test]
fn what_is_not_there_is_named() {
    let project = Project::init("absent", "--kind MyApp --controller=false");
    for (arguments, part) in [
        ("api --kind Other", "MyApp in apps.example.com/v1"),
        ("api --kind MyApp --version v2", "no such MyApp"),
        ("api --kind MyApp --resource=false", "has no controller"),
        ("webhook --kind MyApp", "has no webhooks"),
        (
            "webhook --kind MyApp --conversion --spoke v2",
            "no conversion webhook for v2",
        ),
    ] {
        project.refuses(&format!("delete {arguments}"), &[part]);
    }
}
