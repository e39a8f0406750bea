//! A request or a watch that hangs or fails is noticed, logged, counted and tried again.

use std::time::Instant;

use serde_json::json;

use crate::{
    CLUSTER, start,
    support::{
        behind::SPEED,
        local::faults::{Fault::*, Traffic, Verb::*},
        operators::*,
        *,
    },
};

#[test]
fn a_half_open_watch_is_logged_counted_and_replaced() {
    let space = CLUSTER.new_space();
    let it = Behind::start(&space, "");
    it.silence("trials");
    space.apply(&trial("t", &[]));
    space.wait_ready("trial/t");
    assert_has(
        it.operator.log(),
        &["the watch of trials.lab.example.com has stopped following"],
    );
    let restarts =
        "opgen_watch_restarts_total{resource=\"trials.lab.example.com\",reason=\"silent\"";
    assert!(it.operator.metric(restarts) >= 1.0);
}

#[test]
fn it_recovers_when_every_connection_is_half_open() {
    let space = CLUSTER.new_space();
    let it = Behind::start(&space, "");
    drop(it.proxy.inject(HalfOpen, Traffic::default()));
    space.apply(&trial("t", &[&apply(&config_map("m", "v"))]));
    space.wait_ready("trial/t");
}

#[test]
fn a_list_that_is_never_answered_at_start_up_is_named_and_tried_again() {
    let space = CLUSTER.new_space();
    let lists = Traffic::of(&[List]).to("secrets");
    let (it, hanging) = Behind::launch(&space, "", SPEED, |it| it.inject(HalfOpen, lists));
    it.operator
        .wait_for_log("cannot list secrets: the API server gave no answer");
    drop(hanging);
    it.operator.wait_until_ready();
}

#[test]
fn a_leader_that_can_list_no_kind_gives_up_the_lease_until_it_can() {
    let space = CLUSTER.new_space();
    let it = Behind::replica(&space);
    space.apply(&trial("first", &[]));
    space.wait_ready("trial/first");
    let hanging = it.proxy.inject(HalfOpen, Traffic::of(&[List]));
    let expiring = it.proxy.inject(Expire, Traffic::of(&[Watch]));
    it.operator
        .wait_for_log("cannot list trials.lab.example.com");
    space.wait("lease/lab-operator", |it| {
        it["spec"]["holderIdentity"] == ""
    });
    let says_so = |it: &(u16, String)| it.0 == 503 && it.1.contains("trials.lab.example.com");
    until(|| it.operator.probe("/readyz"), says_so);
    assert!(!it.leads());

    drop((hanging, expiring));
    space.apply(&trial("second", &[]));
    space.wait_ready("trial/second");
    it.operator.wait_until_ready();
}

#[test]
fn a_leader_whose_lists_are_always_slow_gets_to_work() {
    let space = CLUSTER.new_space();
    let flags = format!("--leader-elect --leader-election-namespace={}", space.name);
    // At this speed, longer than a list's first deadline.
    let (delay, lists) = (Delay(seconds(8)), Traffic::of(&[List]).to("secrets"));
    let (it, _slow) = Behind::launch(&space, &flags, "2", |it| it.inject(delay, lists));
    space.apply(&trial("t", &[]));
    space.wait_ready("trial/t");
    assert_lacks(it.operator.log(), &["giving up"]);
}

#[test]
fn a_status_lands_though_every_write_is_overtaken_by_an_edit() {
    let space = CLUSTER.new_space();
    let it = Behind::start(&space, "");
    space.apply(&trial("t", &["condition <é>", "ratio 1.0"]));
    space.wait_ready("trial/t");
    let _slow = it.inject(Delay(seconds(1)), &[Write], "trials/status");
    while_annotating(&space, "trial/t", || {
        space.apply(&trial("t", &[]));
        space.wait_ready("trial/t");
    });
}

#[test]
fn a_prune_whose_reply_is_lost_is_still_an_event() {
    let space = CLUSTER.new_space();
    let it = Behind::start(&space, "");
    space.apply(&trial("t", &[&apply(&config_map("m", "v"))]));
    space.wait_ready("trial/t");
    let _losing = it.inject(LoseReply, &[Write], "configmaps");
    space.apply(&trial("t", &[]));
    space.wait_ready("trial/t");
    assert_has(space.events("t").concat(), &["Pruned: deleted ConfigMap m"]);
}

#[test]
fn a_410_as_the_status_of_a_watch_leads_to_a_list() {
    let space = CLUSTER.new_space();
    let it = Behind::start(&space, "");
    let _gone = it.inject(Status(410), &[Watch], "trials");
    space.apply(&trial("t", &[]));
    space.wait_ready("trial/t");
}

#[test]
fn a_refused_watch_shows_on_the_objects_that_need_it_and_stops_no_other() {
    let space = CLUSTER.new_space();
    let it = Behind::replica(&space);
    let refused = it.inject(Status(403), &[List, Watch], "secrets");
    until(|| it.operator.probe("/readyz").0, |status| *status == 503);
    space.create_all([trial("needy", &["password-once p"]), trial("modest", &[])]);
    space.wait_reason("trial/needy", "Forbidden", "secrets");
    space.wait_ready("trial/modest");
    drop(refused);
    space.wait_ready("trial/needy");
}

#[test]
fn writes_that_are_throttled_or_hang_are_logged_and_counted() {
    for (fault, code, text) in [
        (Status(429), "429", "429 Too Many Requests"),
        (
            HalfOpen,
            "<error>",
            "cannot apply ConfigMap m: the API server gave no answer",
        ),
    ] {
        let space = CLUSTER.new_space();
        let it = Behind::start(&space, "");
        let failing = it.proxy.inject(fault, Traffic::of(&[Write]));
        space.apply(&trial("t", &[&apply(&config_map("m", "v"))]));
        it.operator.wait_for_log(text);
        let counted = format!("rest_client_requests_total{{code=\"{code}\"");
        assert!(it.operator.metric(&counted) >= 1.0);
        drop(failing);
        space.wait_ready("trial/t");
    }
}

/// Runs `work` while `object` is annotated again and again.
fn while_annotating<T: Send>(space: &Space, object: &str, work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let working = scope.spawn(work);
        while !working.is_finished() {
            let annotate = format!("annotate --overwrite {object} at={}", fastrand::u64(..));
            let _gone = space.attempt(&annotate, "");
        }
        working.join().unwrap()
    })
}

#[test]
fn a_status_a_prune_and_an_error_get_through_while_others_keep_editing() {
    let (space, _account, operator) = start(&LAB, "");
    space.apply(&trial("t", &[&apply(&config_map("m", "v"))]));
    space.wait_ready("trial/t");
    while_annotating(&space, "trial/t", || {
        space.apply(&trial("t", &["sleep 2", "fail the vault is down"]));
        space.wait_reason("trial/t", "ReconcileError", "the vault is down");
        operator.wait_for_log("the vault is down");
        until(
            || space.events("t").concat(),
            |it| it.contains("the vault is down"),
        );
        space.apply(&trial("t", &["sleep 2"]));
        space.wait_ready("trial/t");
        assert!(space.names("configmaps").is_empty());
    });
}

#[test]
fn a_slow_cleanup_ends_while_others_keep_editing() {
    let space = CLUSTER.new_space();
    let _operator = crate::start_annex(&space, "bundle");
    space.apply(&custom("annex", "Bundle", "b", json!({"children": []})));
    space.wait_ready("bundle/b");
    while_annotating(&space, "bundle/b", || {
        space.run("delete bundle/b --wait=false");
        space.wait_gone("bundle/b");
    });
}

#[test]
fn edits_do_not_make_a_failing_object_flood_the_log() {
    let (space, _account, operator) = start(&LAB, "");
    space.apply(&trial("t", &["fail the vault is down"]));
    let failures = || operator.log().matches("the vault is down").count();
    until(failures, |count| *count >= 10);
    let (before, started) = (failures(), Instant::now());
    let runs = || operator.log().matches("running t").count();
    while_annotating(&space, "trial/t", || {
        until(runs, |count| *count >= before + 4)
    });
    // How often it runs in a given time is the subject.
    assert!(started.elapsed() >= seconds(4), "{:?}", started.elapsed());
}

#[test]
fn a_failure_is_logged_while_its_status_write_hangs() {
    let space = CLUSTER.new_space();
    let it = Behind::at_speed(&space, "", "1");
    let _hanging = it.inject(HalfOpen, &[Write], "trials/status");
    space.apply(&trial("t", &["fail the vault is down"]));
    it.operator.wait_for_log("the vault is down");
    assert_lacks(it.operator.log(), &["gave no answer"]);
}

#[test]
fn a_crd_without_a_status_subresource_is_named_in_the_log_and_readyz() {
    let space = CLUSTER.new_space();
    let set = |subresources| {
        let change =
            json!({"op": "add", "path": "/spec/versions/0/subresources", "value": subresources});
        space.patch("crd/flats.annex.example.com", json!([change]));
    };
    let assert_says_so = |operator: &Running| {
        let text = "flats.annex.example.com has no status subresource";
        until(
            || operator.probe("/readyz"),
            |it| it.0 == 503 && it.1.contains(text),
        );
        assert_has(operator.log(), &[text, "make install"]);
    };
    let (account, operator) = crate::start_annex(&space, "flat");
    set(json!({}));
    let path = "get --raw /apis/annex.example.com/v1";
    until(|| space.run(path), |it| !it.contains("flats/status"));
    space.apply(&custom("annex", "Flat", "f", json!({})));
    assert_says_so(&operator);
    drop(operator);

    let operator = account.launch_with(&space.name, "", &[("CONTROLLER", "flat")]);
    assert_says_so(&operator);
    set(json!({"status": {}}));
    operator.wait_until_ready();
    space.wait_ready("flat/f");
}
