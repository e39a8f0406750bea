//! What an author says about errors, progress, conditions, pauses and which objects are theirs.

use serde_json::json;

use crate::{
    bench,
    support::{workshop::*, *},
};

#[test]
fn an_error_carries_its_reason_and_status_and_waits_for_the_backoff() {
    let bench = bench("reports");
    let space = &bench.space;
    bench.ask("a", json!({"value": "kept"}));
    bench.wait_seen("a", "kept");
    bench.ask("a", json!({"action": "fail", "value": "connecting"}));
    let task = space.wait_reason("task/a", "AuthFailed", "the server refused");
    assert_eq!(
        [&task["status"]["seen"], &task["status"]["step"]],
        ["kept", "connecting"]
    );
    until(
        || space.events("a").concat(),
        |it| it.contains("Warning AuthFailed"),
    );

    // Its own delay overrides the backoff of an hour, which the first is still in.
    bench.ask("b", json!({"action": "fail-briefly"}));
    until(|| bench.runs("b"), |it| *it > 5);
    assert_eq!(bench.runs("a"), 2);

    bench.ask("a", json!({"action": "give-up"}));
    let task = space.wait_reason("task/a", "BadPlan", "no such plan");
    assert_eq!(condition(&task, "Stalled")["status"], "True");
    bench.ask("a", json!({"action": "boxed"}));
    space.wait_reason("task/a", "ReconcileError", "nobody listens");
}

#[test]
fn progress_is_stored_at_once_and_outlives_a_failure() {
    let bench = bench("reports");
    bench.ask("a", json!({"value": "kept"}));
    let before = bench.wait_seen("a", "kept");
    bench.ask_and_hold(
        "a",
        json!({"action": "progress", "value": "migrated", "flag": true}),
    );
    let mut expected = before["status"].clone();
    expected["step"] = "migrated".into();
    assert_eq!(bench.space.get("task/a")["status"], expected);

    bench.open_gate();
    let task = bench.space.wait_reason("task/a", "AuthFailed", "");
    assert_eq!(task["status"]["step"], "migrated");
    assert_eq!(bench.writes_to("tasks"), ["patch tasks/status a 200"; 3]);
    assert_eq!(bench.runs("a"), 2);

    bench.ask("a", json!({"action": "progress", "value": "migrated"}));
    bench.space.wait_ready("task/a");
    bench.assert_settled("a");
}

#[test]
fn a_condition_stays_until_it_is_removed() {
    let bench = bench("reports");
    for (action, is_there) in [("back-up", true), ("other", true), ("forget", false)] {
        bench.ask("a", json!({"action": action}));
        let task = bench.space.wait_ready("task/a");
        assert_eq!(
            condition(&task, "BackedUp").is_object(),
            is_there,
            "{action}"
        );
    }
    bench.assert_settled("a");
}

#[test]
fn a_false_ready_counts_unless_it_is_copied_from_the_stored_status() {
    let bench = bench("reports");
    for (action, reason) in [("unready", "NoQuorum"), ("give-up", "BadPlan")] {
        bench.ask("a", json!({"action": action}));
        let task = bench.space.wait_reason("task/a", reason, "");
        assert_eq!(condition(&task, "Ready")["status"], "False");
        bench.assert_settled("a");
        assert_eq!(
            condition(&bench.space.get("task/a"), "Ready")["reason"],
            reason
        );
        bench.ask("a", json!({"action": "clone"}));
        bench.space.wait_ready("task/a");
    }
}

#[test]
fn a_paused_object_is_left_as_it_was_but_is_cleaned_up() {
    let bench = bench("pauses");
    let space = &bench.space;
    let is_paused = |it: &serde_json::Value| condition(it, "Paused")["status"] == "True";
    bench.ask("a", json!({"target": "first"}));
    let before = space.wait_ready("task/a");
    bench.ask("a", json!({"target": "second", "flag": true}));
    let paused = space.wait("task/a", is_paused);
    assert_eq!(condition(&paused, "Ready"), condition(&before, "Ready"));
    assert_eq!(paused["status"]["observedGeneration"], 1);
    let writes = bench.account.settled_writes();
    let drift = || space.patch("configmap/first", json!({"data": {"key": "by hand"}}));
    assert_eq!(bench.account.writes_after(drift), writes);
    assert_eq!(
        (space.names("configmaps"), bench.runs("a")),
        (vec!["first".to_owned()], 1)
    );

    bench.ask("a", json!({"target": "second"}));
    assert!(condition(&space.wait_ready("task/a"), "Paused").is_null());
    assert_eq!(space.names("configmaps"), ["second"]);

    bench.ask("a", json!({"target": "second", "flag": true}));
    space.wait("task/a", is_paused);
    space.run("delete task a");
    assert_has(bench.operator.log(), &["cleaning up a"]);
}

#[test]
fn an_object_that_is_not_ours_is_untouched_unless_it_holds_our_finalizer() {
    let bench = bench("pauses");
    let space = &bench.space;
    let mut foreign = task("foreign", json!({"target": "never"}));
    foreign["metadata"]["labels"] = json!({"foreign": "yes"});
    space.apply(&foreign);
    bench.ask("ours", json!({"target": "made"}));
    space.wait_ready("task/ours");
    assert_lacks(
        bench.account.settled_writes().concat(),
        &["foreign", "never"],
    );

    space.run("label task ours foreign=yes");
    space.run("delete task ours foreign");
    assert_has(bench.operator.log(), &["cleaning up ours"]);
    assert_lacks(bench.operator.log(), &["cleaning up foreign"]);
}

#[test]
fn a_pause_by_annotation_stops_a_repair_that_is_under_way() {
    let bench = bench("pauses");
    let space = &bench.space;
    bench.ask("a", json!({"target": "map"}));
    space.wait_ready("task/a");
    space.run("annotate task a paused=yes");
    space.wait("task/a", |it| condition(it, "Paused").is_object());
    space.patch("configmap/map", json!({"data": {"key": "by hand"}}));
    bench.hold_after(|| {
        space.patch("task/a", json!({"spec": {"gate": bench.gate()}}));
        space.run("annotate task a paused-");
    });
    space.run("annotate task a paused=again");
    bench.open_gate();
    assert_eq!(bench.writes_to("configmaps"), ["patch configmaps map 201"]);
}

#[test]
fn a_filter_of_changes_does_not_hide_that_an_object_is_resumed() {
    let space = crate::CLUSTER.new_space();
    let (account, _operator) = crate::start_annex(&space, "filters");
    let mut paused = operators::roster("r", json!({}));
    paused["metadata"]["annotations"] = json!({"paused": "yes"});
    space.apply(&paused);
    space.wait("roster/r", |roster| !condition(roster, "Paused").is_null());
    account.settled_writes();
    space.run("annotate roster/r paused-");
    space.wait_ready("roster/r");
}
