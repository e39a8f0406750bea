//! No check passes without something to judge, also for a kind that has no spec and no status.

use std::sync::LazyLock;

use crate::support::{operators::notices, verifying::*, *};

static NOTICES: LazyLock<Project> = LazyLock::new(|| notices("verified-notices"));

const ON_SAMPLES: &str = "converges status settles repairs deletes recovers permitted";
const EXPLORING: &str = "edits undo panics rests accepted keeps-data cleanup faults";

#[test]
fn a_reconciler_that_always_fails_fails_whatever_its_log_looks_like() {
    let project = notices("coloured-notices");
    project.replace(
        "Cargo.toml",
        "[dependencies]",
        "[dependencies]\ntracing-subscriber = \"0.3\"",
    );
    let run = verify(&project, "fails", "--timeout=4").fails("converges");
    assert_has(run.evidence("converges"), &["the printer is out of paper"]);

    let mut operator = project.command(project.build());
    let log = Outcome::of(&mut operator).failed(&["ERROR"]).stderr;
    assert_lacks(log, &["\u{1b}"]);
}

#[test]
fn a_reconciler_whose_every_apply_is_forbidden_does_not_converge() {
    let run = verify(&NOTICES, "forbidden", "--timeout=4").fails("converges permitted");
    assert_has(run.evidence("converges"), &["cannot apply RoleBinding"]);
}

#[test]
fn failing_reconciles_show_without_a_transcript() {
    let operator = NOTICES.build();
    let program = "--operator env --manifests config/default --samples config/samples --timeout=4";
    let arguments = format!(
        "{program} -- -u OPGEN_TRANSCRIPT {} --health-probe-bind-address=0",
        operator.display()
    );
    let run = verify(&NOTICES, "fails", &arguments).fails("converges");
    assert_has(run.evidence("converges"), &["the printer is out of paper"]);
    let run = verify(&NOTICES, "forbidden", &arguments).fails("converges permitted");
    assert_has(
        run.evidence("converges"),
        &["the server refuses patch rolebindings"],
    );
}

#[test]
fn with_no_controller_no_check_runs() {
    let project = Project::init(
        "uncontrolled",
        "--kind Thing --template blank --controller=false",
    );
    commit(&project);
    let run = verify(&project, "", "--explore --against HEAD").judges_nothing();
    let upgrading = "upgrades upgrade-pods upgrade-data";
    assert_eq!(
        run.named("notRun"),
        format!("{ON_SAMPLES} {EXPLORING} {upgrading}")
    );
    assert_has(
        run.evidence("converges"),
        &["the project has no controller"],
    );
}

#[test]
fn with_no_child_and_no_status_only_the_checks_that_need_neither_pass() {
    let run = verify(&NOTICES, "idle", "--explore --budget 30").passes();
    assert_eq!(
        run.named("passed"),
        "converges settles permitted panics rests"
    );
    let not_run = "status repairs deletes recovers edits undo accepted keeps-data cleanup faults";
    assert_eq!(run.named("notRun"), not_run);
    verify(&NOTICES, "idle", "--only repairs").judges_nothing();
}

#[test]
fn fields_at_the_root_are_explored() {
    let run = verify(&NOTICES, "none", "--explore --budget 40").passes();
    assert_eq!(run.named("notRun"), "status undo keeps-data", "{run}");
    let coverage = &run.report["exploration"];
    assert_eq!([&coverage["fields"], &coverage["fieldsCovered"]], [2, 2]);
    assert_eq!(run.evidence("no-effect"), "");
}

#[test]
fn exploring_no_field_passes_nothing() {
    let fixed = "[verify.values]\n\"Notice.text\" = []\n\"Notice.urgent\" = []\n";
    NOTICES.write("fixed.toml", fixed);
    let run = verify(
        &NOTICES,
        "none",
        "--explore --config fixed.toml --skip recovers",
    )
    .judges_nothing();
    assert_eq!(run.named("notRun"), format!("status {EXPLORING}"));
}

#[test]
fn a_replay_of_a_step_that_is_refused_or_misspelt_fails() {
    let step = |fields: &str| {
        format!(
            "---\n{{apiVersion: board.example.com/v1, kind: Notice, metadata: {{name: a}}, {fields}}}\n"
        )
    };
    let too_long = format!("text: {}", "a".repeat(41));
    for (fields, cause) in [
        (&*too_long, "Too long"),
        ("text: a, urgnet: true", "unknown field \"urgnet\""),
    ] {
        NOTICES.write("steps.yaml", &(step("text: a") + &step(fields)));
        let replay = NOTICES.opgen("verify --replay steps.yaml");
        assert_eq!(replay.failed(&["cannot replay", cause]).code, Some(1));
    }
}

#[test]
fn a_bind_rule_is_unused_only_if_nothing_is_bound() {
    let unused = |bug| {
        verify(&NOTICES, bug, "--skip recovers,repairs")
            .passes()
            .evidence("unused")
    };
    assert_has(unused("none"), &["clusterroles: bind"]);
    assert_lacks(unused("binds"), &["bind\n"]);
}

#[test]
fn a_schedule_that_comes_due_is_no_failure_to_recover() {
    let run = verify(&NOTICES, "schedule", "--only recovers --timeout=4").passes();
    assert_has(run.evidence("unconfirmed"), &["differs at /data/minute"]);
}

#[test]
fn an_upgrade_that_renames_every_child_lists_what_it_deletes() {
    let project = notices("renamed-notices");
    project.opgen("gen").ok();
    commit(&project);
    let name = "let name = notice.name_any()";
    project.replace(
        "src/controllers/notice.rs",
        name,
        &format!("{name} + \"-new\""),
    );
    let run = verify(
        &project,
        "none",
        "--against HEAD --only upgrades,upgrade-pods",
    )
    .passes();
    assert_eq!(
        run.evidence("deleted"),
        "ConfigMap default/notice-sample-v1\n"
    );
    assert_eq!(run.named("notRun"), "upgrade-pods");
}
