//! Reconcilers with one planted bug each. `OPGEN_BUGS` names those to explore, as in `unwraps,exits`.

use std::sync::LazyLock;

use crate::support::{verifying::*, *};

static ZOO: LazyLock<Project> = LazyLock::new(|| zoo("zoo"));

const EXPLORING: &str = "edits,undo,panics,rests,accepted,keeps-data,cleanup,faults";

/// The bug, the checks that may find it, and the field that they must name; none if any field shows it.
const BUGS: [(&str, &str, &str); 28] = [
    // Acto: an edit leaves an undesired state.
    ("keeps-removed-field", "edits", "spec.title"),
    ("merges-map", "edits", "spec.settings"),
    ("never-shrinks", "edits", "spec.queues"),
    ("ignores-order", "edits", "spec.queues"),
    ("skips-empty-list", "edits", "spec.ports"),
    ("never-disables", "edits", "spec.metrics"),
    ("never-downgrades", "edits", "spec.tier"),
    ("never-scales-down", "edits", "spec.replicas"),
    ("zero-is-unset", "edits", "spec.replicas"),
    // Acto: the operator ends in an error state.
    ("unwraps", "panics", "spec.title"),
    ("divides-by-zero", "panics", "spec.replicas"),
    ("slices-bytes", "panics", "spec.title"),
    ("exits", "panics", "spec.tier"),
    ("hash-order", "rests edits", "spec.settings"),
    ("stamps-the-time", "rests", "spec.metrics"),
    ("endless-cleanup", "cleanup", "spec.metrics"),
    // Acto: a misoperation is let through, and the system ends in an error state.
    ("long-name", "accepted", "metadata.name"),
    ("tier-in-selector", "accepted", "spec.tier"),
    ("repeats-port", "accepted", "spec.ports"),
    ("returns-early", "keeps-data", "spec.replicas"),
    ("regenerates-password", "keeps-data", "spec.image"),
    ("drops-claim", "keeps-data", "spec.tier"),
    // Acto: it does not recover.
    ("waits-for-pods", "undo", "spec.image"),
    ("remembers-failure", "undo", "spec.replicas"),
    // Sieve: an intermediate, an unobserved and a stale state.
    ("trusts-first-write", "faults", "spec.tier"),
    ("error-is-absence", "faults", ""),
    ("diffs-in-memory", "faults edits", "spec.queues"),
    ("remembers-by-name", "edits", ""),
];

#[test]
fn each_bug_passes_the_checks_on_its_sample() {
    std::thread::scope(|scope| {
        for share in BUGS.chunks(7) {
            scope.spawn(move || {
                share
                    .iter()
                    .for_each(|it| drop(verify(&ZOO, it.0, "").passes()))
            });
        }
    });
}

#[test]
fn exploring_finds_the_bugs_within_the_default_budget() {
    let mut missed: Vec<&str> = Vec::new();
    let wanted = std::env::var("OPGEN_BUGS").unwrap_or_default();
    for name in wanted.split_terminator(',') {
        let is_planted = BUGS.iter().any(|(bug, ..)| *bug == name);
        assert!(is_planted, "OPGEN_BUGS names {name:?}, which is no bug");
    }
    let bugs = BUGS
        .iter()
        .filter(|it| wanted.is_empty() || wanted.split(',').any(|name| name == it.0));
    for (bug, checks, field) in bugs.clone().copied() {
        let run = verify(
            &ZOO,
            bug,
            &format!("--explore --fail-fast --only {EXPLORING}"),
        );
        let is_it = |(check, it): &(&str, &serde_json::Value)| {
            checks.split(' ').any(|it| it == *check)
                && it["field"].as_str().unwrap().contains(field)
        };
        let (found, took) = (
            run.findings().iter().any(is_it),
            &run.report["exploration"]["seconds"],
        );
        println!(
            "{bug}: {} in {took} s",
            if found { "found" } else { "missed" }
        );
        for (check, it) in run.findings() {
            let steps = yaml_documents(it["yaml"].as_str().unwrap()).len();
            println!(
                "  {check} of {}, in {steps} steps: {}",
                it["field"], it["evidence"][0]
            );
        }
        missed.extend((!found).then_some(bug));
    }
    // How far a run gets depends on the machine.
    assert!(missed.len() * 10 <= bugs.count(), "{missed:?}");
}

#[test]
fn with_no_bug_it_only_notes_the_idle_field() {
    let run = verify(&ZOO, "none", "--explore").passes();
    assert_eq!(run.named("notRun"), "");
    println!("no bug: {}", run.report["exploration"]);
    assert_eq!(run.evidence("no-effect").lines().count(), 1, "{run}");
    assert_has(run.evidence("no-effect"), &["Shop.spec.comment"]);
}
