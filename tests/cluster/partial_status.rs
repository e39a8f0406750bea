//! A status that names some fields, or repeats what is stored, changes no more than the author meant.

use serde_json::{Value, json};

use crate::{
    CLUSTER, bench, start_annex,
    support::{
        local::faults::{Fault, FaultProxy, Traffic, Verb},
        operators::*,
        *,
    },
};

fn register(space: &Space) {
    space.apply(&roster("r", json!({"action": "register"})));
    space.wait_ready("roster/r");
}

#[track_caller]
fn assert_is_still_registered(roster: &Value) {
    let fields = ["externalId", "zones", "tier"].map(|field| &roster["status"][field]);
    assert_eq!(json!(fields), json!(["id-17", ["east"], "Premium"]));
}

#[test]
fn one_failed_apply_erases_no_field_of_the_status() {
    let space = CLUSTER.new_space();
    let account = Account::new(&ANNEX, &space);
    let proxy = FaultProxy::start(&account.kubectl).unwrap();
    let variables = [("CONTROLLER", "carries")];
    let _operator = account.launch_as(proxy.account(), &space.name, "", &variables);
    register(&space);

    let writes = Traffic::of(&[Verb::Write]).to("configmaps");
    let failing = proxy.inject(Fault::Status(500), writes);
    space.apply(&roster("r", json!({"action": "settings"})));
    let failed = space.wait_reason("roster/r", "ReconcileError", "");
    assert_eq!(failed["status"]["phase"], "Failed");
    drop(failing);
    assert_is_still_registered(&space.wait_ready("roster/r"));
}

#[test]
fn the_status_of_an_error_erases_no_other_field() {
    let space = CLUSTER.new_space();
    let _operator = start_annex(&space, "carries");
    register(&space);
    space.apply(&roster("r", json!({"action": "refuse"})));
    let refused = space.wait_reason("roster/r", "TerminalError", "");
    assert_eq!(refused["status"]["phase"], "Refused");
    assert_is_still_registered(&refused);
}

#[test]
fn progress_erases_no_other_field() {
    let space = CLUSTER.new_space();
    let _operator = start_annex(&space, "carries");
    register(&space);
    space.apply(&roster("r", json!({"action": "progress"})));
    assert_is_still_registered(&space.wait_reason("roster/r", "TerminalError", ""));
}

#[test]
fn progress_empties_a_field_that_the_author_cleared_in_a_copy_of_the_status() {
    let space = CLUSTER.new_space();
    let _operator = start_annex(&space, "carries");
    register(&space);
    space.apply(&roster("r", json!({"action": "clear"})));
    let status = &space.wait_reason("roster/r", "TerminalError", "")["status"];
    assert_eq!(
        json!([status["externalId"], status["zones"]]),
        json!(["id-17", []])
    );
}

#[test]
fn a_copy_of_another_writers_condition_keeps_its_generation() {
    let bench = bench("reports");
    bench.ask("a", json!({"action": "clone", "value": "first"}));
    let mut conditions = bench.space.wait_ready("task/a")["status"]["conditions"].take();
    let theirs = json!({
        "type": "Scanned",
        "status": "True",
        "reason": "Clean",
        "message": "nothing found",
        "observedGeneration": 1,
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    conditions.as_array_mut().unwrap().push(theirs.clone());
    bench
        .space
        .set_status("task/a", json!({"conditions": conditions}));
    bench.ask("a", json!({"action": "clone", "value": "second"}));
    assert_eq!(
        *condition(&bench.space.wait_ready("task/a"), "Scanned"),
        theirs
    );
}
