use std::time::Duration;

use serde_json::json;

use crate::{
    start,
    support::{operators::*, *},
};

fn runs(operator: &Running, name: &str) -> usize {
    operator.log().matches(&format!("running {name}")).count()
}

#[test]
fn an_error_shows_on_the_object_and_backs_off_without_flooding() {
    let (space, account, _operator) = start(&LAB, "");
    space.apply(&trial("failing", &["fail the vault is down"]));
    let failing = space.wait_reason("trial/failing", "ReconcileError", "the vault is down");
    assert_eq!(condition(&failing, "Reconciling")["status"], "True");
    // Each attempt writes a new message, which must not cut short the delay: 5 ms, doubling.
    let attempts = || {
        let requests = account.write_requests();
        let to_status = requests
            .iter()
            .filter(|it| it["objectRef"]["subresource"] == "status");
        Vec::from_iter(to_status.map(received_at))
    };
    let times = until(attempts, |times| times.len() >= 10);
    assert!(
        times[9] >= times[0] + Duration::from_millis(2500),
        "{times:?}"
    );
    assert_eq!(
        space.events("failing"),
        ["Warning ReconcileError: the vault is down, attempt 0"]
    );

    space.apply(&trial("failing", &[]));
    assert_eq!(
        items(&space.wait_ready("trial/failing")["status"]["conditions"]).len(),
        1
    );
}

#[test]
fn a_terminal_error_is_not_retried_and_a_requeue_is() {
    let (space, _account, operator) = start(&LAB, "");
    space.apply(&trial("hopeless", &["give-up impossible"]));
    let stalled = space.wait_reason("trial/hopeless", "TerminalError", "impossible");
    assert_eq!(condition(&stalled, "Stalled")["status"], "True");
    space.apply(&trial("periodic", &["requeue 200"]));
    until(|| runs(&operator, "periodic"), |runs| *runs >= 8);
    assert_eq!(runs(&operator, "hopeless"), 1);
}

#[test]
fn panics_and_hangs_stop_only_their_own_object() {
    let (space, _account, operator) = start(&LAB, "--reconcile-timeout=2");
    space.create_all([
        trial("panics", &["panic at the disco"]),
        trial("hangs", &["sleep 600"]),
        trial("fine", &[]),
    ]);
    space.wait_reason("trial/panics", "Panic", "panicked at src/script.rs:");
    space.wait_reason("trial/hangs", "Timeout", "longer than 2 s");
    space.wait_ready("trial/fine");
    assert_has(
        space.events("panics").concat(),
        &["Warning Panic", "at the disco"],
    );
    assert!(operator.metric("controller_runtime_reconcile_panics_total") >= 1.0);
}

#[test]
fn an_object_that_does_not_decode_is_reported_and_blocks_no_other() {
    let (space, account, operator) = start(&LAB, "");
    space.apply(&custom("lab", "Trial", "bad", json!({"address": "banana"})));
    space.wait_reason("trial/bad", "InvalidObject", "invalid IPv4 address");
    drop(operator);

    let _operator = account.run("");
    space.apply(&trial("good", &[]));
    space.wait_ready("trial/good");
    space.apply(&custom(
        "lab",
        "Trial",
        "bad",
        json!({"address": "192.0.2.1"}),
    ));
    space.wait_ready("trial/bad");
}

#[test]
fn concurrency_is_bounded() {
    let (space, _account, operator) = start(&LAB, "--max-concurrent-reconciles=3");
    space.create_all((0..8).map(|n| trial(&format!("slow-{n}"), &["sleep 600"])));
    until(
        || operator.metric("workqueue_depth{controller=\"trial\""),
        |depth| *depth == 5.0,
    );
    assert_eq!(
        operator.metric("controller_runtime_active_workers{controller=\"trial\""),
        3.0
    );
    assert_eq!(runs(&operator, "slow-"), 3);
}

#[test]
fn no_secret_value_is_repeated() {
    let (space, _account, operator) = start(&LAB, "--log-level=trace");
    space.run("create secret generic login --from-literal=key=hunter2hunter2");
    space.create_all([
        trial("errs", &["leak login"]),
        trial("panics", &["leak-by-panic login"]),
    ]);
    space.wait_reason("trial/errs", "ReconcileError", "bad login [redacted]");
    space.wait_reason("trial/panics", "Panic", "bad login [redacted]");
    until(|| space.events("panics").len(), |count| *count == 2);
    for text in [operator.log(), space.get("trials,events").to_string()] {
        assert_lacks(text, &["hunter2", "aHVudGVyMmh1bnRlcjI"]);
    }
}
