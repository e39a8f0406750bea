use regex::Regex;

use crate::{
    releases::{Facts, assert_kept},
    support::*,
};

#[test]
fn released_make_targets_of_a_project_stay() {
    let makefile = Project::init("make-targets", "").read("Makefile");
    assert_kept("project-make-targets", &facts(&makefile));
}

#[test]
fn released_make_targets_of_opgen_stay() {
    let makefile = std::fs::read_to_string(repository().join("Makefile")).unwrap();
    assert_kept("opgen-make-targets", &facts(&makefile));
}

/// The targets, and the variables that are there to be overridden.
pub fn facts(makefile: &str) -> Facts {
    let rule = Regex::new(r"^([a-z][a-z0-9 -]*):(?:$|[^=#][^=#]*(?:#|$))").unwrap();
    let mut facts = Facts::new();
    for line in makefile.lines().filter(|it| !it.starts_with(['\t', '#'])) {
        if let Some((name, default)) = line.split_once(" ?=") {
            facts.insert(format!("{name} defaults to {:?}", default.trim()));
        } else if let Some(rule) = rule.captures(line) {
            facts.extend(rule[1].split_whitespace().map(|it| format!("make {it}")));
        }
    }
    facts
}
