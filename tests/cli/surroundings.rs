//! Edited records, full disks, kills and races.

use std::{collections::BTreeMap, fs};

use crate::support::*;

#[test]
fn a_mistyped_key_is_named_with_a_suggestion() {
    for (old, new, meant) in [
        ("domain", "domian", "domain"),
        (
            "name =",
            "max_description_length = 9\nname =",
            "max-description-length",
        ),
        ("plural", "Plurals", "plural"),
        ("[[api]]", "[[apis]]", "api"),
        ("\"workload\"", "\"worklaod\"", "workload"),
    ] {
        let project = Project::init("mistyped", "--kind MyApp");
        project.replace("opgen.toml", old, new);
        project.refuses(
            "gen",
            &["opgen.toml", "line", &format!("did you mean `{meant}`?")],
        );
    }
}

#[test]
fn edited_records_cannot_reach_other_files() {
    let project = Project::init("confined", "--kind MyApp");
    project.write("../outside.rs", "// @generated\n");
    project.replace(
        ".opgen/state.json",
        "\"vendored\": {",
        "\"vendored\": {\"../outside.rs\": \"0\",",
    );
    project.refuses("upgrade --force", &["outside the project"]);
    project.replace(
        "opgen.toml",
        "plural =",
        "module = \"../../../outside\"\nplural =",
    );
    project.refuses("delete api --kind MyApp --force", &["not a module's name"]);
}

/// The limit on a file's size stands in for a full disk: the write fails in the same call.
#[test]
fn a_write_that_fails_or_is_killed_changes_nothing_and_a_rerun_tidies_up() {
    let project = Project::init("no-room", "--kind MyApp");
    let before = project.files();
    let limited = |prelude: &str| {
        let script =
            format!("{prelude} ulimit -f 16; exec opgen create api --group zoo --kind Other");
        Outcome::of(project.command("sh").args(["-c", &script]))
    };
    limited("trap '' XFSZ;").failed(&["cannot write", "nothing was changed"]);
    assert_same_files(&project.files(), &before, "a failed write");
    assert!(!project.root.join("src/api/zoo").exists());

    assert_eq!(limited("").code, None, "the signal must kill it");
    let mut killed = project.files();
    killed.retain(|path, _| !path.contains(".opgen-tmp-"));
    assert_same_files(&killed, &before, "a kill");
    project.opgen("create api --group zoo --kind Other").ok();
    assert_lacks(
        project.files().into_keys().collect::<String>(),
        &[".opgen-tmp-"],
    );
}

/// Stops `command` before each of its renames in turn, and runs it again.
fn assert_resumes(project: &Project, command: &str) {
    let before = project.files();
    project.opgen(command).ok();
    let after = project.files();
    let mut all = before.clone();
    all.extend(after.clone());
    let mut changed: Vec<_> = all
        .keys()
        .filter(|it| before.get(*it) != after.get(*it))
        .collect();
    changed.sort_by_key(|it| {
        (
            *it == "opgen.toml",
            *it == ".opgen/state.json",
            it.starts_with(".opgen/base/"),
        )
    });
    let take = |path: &str, from: &BTreeMap<String, String>| match from.get(path) {
        Some(text) => project.write(path, text),
        None => fs::remove_file(project.root.join(path)).unwrap(),
    };
    for written in 0..changed.len() {
        changed[written..]
            .iter()
            .for_each(|path| take(path, &before));
        project.opgen(command).ok();
        let story = format!("`{command}` stopped before {}", changed[written]);
        assert_same_files(&project.files(), &after, &story);
    }
}

#[test]
fn an_interrupted_command_is_completed_by_running_it_again() {
    let project = Project::init("interrupted", "--kind MyApp");
    assert_resumes(&project, "create api --group zoo --kind Other");
    assert_resumes(&project, "create webhook --kind Other --defaulting");
    assert_resumes(&project, "delete api --kind Other");
    project.make_old();
    project.replace("Makefile", "KIND ?= kind", "KIND ?= ours");
    assert_resumes(&project, "upgrade");
}

#[test]
fn of_two_inits_at_once_one_makes_a_whole_project() {
    for _ in 0..5 {
        let folder = Project::empty("racing");
        let outcomes = std::thread::scope(|scope| {
            let folder = &folder;
            let start = |kind| {
                scope.spawn(move || (folder.opgen(&format!("init new --kind {kind}")).code, kind))
            };
            ["Ant", "Bee"].map(start).map(|it| it.join().unwrap())
        });
        let won: Vec<_> = outcomes.iter().filter(|it| it.0 == Some(0)).collect();
        assert_eq!(won.len(), 1, "{outcomes:?}");
        let alone = Project::init("new", &format!("--kind {}", won[0].1));
        assert_same_files(&snapshot(&folder.root.join("new")), &alone.files(), "init");
    }
}
