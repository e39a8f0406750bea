use crate::{
    help,
    releases::{Facts, assert_kept},
    support::*,
};

#[test]
fn released_commands_and_flags_stay() {
    let folder = Project::empty("commands");
    let help_of = |words: &str| folder.opgen(&format!("{words} --help")).ok().stdout;
    let mut facts = help::facts("opgen", &help_of);
    facts.extend(hidden(&folder, &facts));
    assert_kept("commands", &facts);
}

/// What the completion script knows and `--help` leaves out.
fn hidden(folder: &Project, shown: &Facts) -> Facts {
    let (mut facts, mut command) = (Facts::new(), String::new());
    for line in folder.opgen("completion elvish").ok().stdout.lines() {
        if let Some(path) = line.trim().strip_prefix("&'") {
            command = path.split('\'').next().unwrap().replace(';', " ");
        }
        let Some(candidate) = line.trim().strip_prefix("cand ") else {
            continue;
        };
        let name = candidate.split(' ').next().unwrap();
        let subject = format!("{command} {name}");
        let is_shown = |fact: &String| fact.starts_with(&format!("{subject} takes"));
        if subject.split(' ').any(|word| word == "help") || shown.iter().any(is_shown) {
            continue;
        }
        if !name.starts_with('-') {
            facts.insert(subject);
            continue;
        }
        // clap refuses a bad flag before it reaches `--help`, and the command never runs.
        for usage in ["", "=true", " true"].map(|value| format!("{subject}{value}")) {
            let arguments = usage.strip_prefix("opgen ").unwrap();
            if folder.opgen(&format!("{arguments} --help")).code == Some(0) {
                facts.insert(format!("{usage} is accepted"));
            }
        }
    }
    facts
}

#[test]
fn released_exit_codes_stay() {
    let folder = Project::empty("exit-codes");
    let crd = std::fs::read_to_string(
        repository().join("tests/fixtures/released/edits/crds/backups.yaml"),
    );
    for file in ["old.yaml", "breaking.yaml"] {
        folder.write(file, crd.as_ref().unwrap());
    }
    folder.replace("breaking.yaml", "scope: Namespaced", "scope: Cluster");
    let facts = [
        "version",
        "--help",
        "",
        "no-such-command",
        "gen --no-such-flag",
        "gen --check --force",
        "gen",
        "upgrade",
        "create webhook --kind Shop",
        "diff-crd old.yaml old.yaml",
        "diff-crd old.yaml breaking.yaml",
        "diff-crd old.yaml missing.yaml",
        "init shop --dry-run",
        "init shop --kind lowercase",
    ]
    .map(|arguments| {
        let code = folder.opgen(arguments).code.unwrap();
        let command = format!("opgen {arguments}");
        format!("outside a project, `{}` exits {code}", command.trim())
    });
    assert_kept("exit-codes", &facts.into());
}
