//! Nothing is deleted, reverted or recreated on the word of a cache.

use serde_json::json;

use crate::{
    CLUSTER,
    support::{
        campaign::{Cast, Pace},
        local::faults::{Fault::*, Verb::*},
        operators::*,
        *,
    },
};

fn map(value: &str) -> String {
    apply(&config_map("m", value))
}

/// With its timers as they are, so that no watch is replaced before a test has used it.
fn unhurried(space: &Space) -> Behind {
    Behind::at_speed(space, "", "1")
}

#[test]
fn a_new_leader_with_a_stalled_watch_deletes_and_reverts_nothing() {
    for is_relisting in [false, true] {
        let space = CLUSTER.new_space();
        let old = Behind::replica(&space);
        space.apply(&trial("t", &[&map("old")]));
        space.wait_ready("trial/t");
        let new = Behind::replica(&space);
        let stalled_list = is_relisting.then(|| new.inject(Stall, &[List], "trials"));
        let _stalled = new.inject(Stall, &[Watch], "trials");
        space.apply(&trial("t", &[&map("new"), "password-once password"]));
        space.wait_ready("trial/t");
        let password = space.get("secret/password");

        old.operator.signal("TERM");
        new.operator.wait_for_log("leading, with Lease");
        if let Some(list) = stalled_list {
            let has_asked = || list.hits() >= 2 || new.operator.log().contains("running t");
            until(has_asked, |it| *it);
            assert_lacks(new.operator.log(), &["running t", "leader task"]);
        }
        let finished = "workqueue_work_duration_seconds_count{controller=\"trial\"";
        until(|| new.operator.metric(finished), |it| *it > 0.0);
        assert_eq!(new.account.writes(), [""; 0]);
        assert_eq!(space.get("secret/password"), password);
    }
}

#[test]
fn a_new_leader_with_a_stalled_watch_does_not_reconcile_what_has_been_deleted() {
    let space = CLUSTER.new_space();
    let old = Behind::replica(&space);
    space.create_all([trial("gone", &[]), trial("kept", &[])]);
    space.wait_ready("trial/gone");
    space.wait_ready("trial/kept");
    let new = Behind::replica(&space);
    let _stalled = new.inject(Stall, &[Watch], "trials");
    space.run("delete trial/gone");

    old.operator.signal("TERM");
    new.operator.wait_for_log("running kept");
    assert_lacks(new.operator.log(), &["/gone"]);
}

#[test]
fn a_new_leader_is_not_told_of_an_object_that_came_and_went_before_its_time() {
    let space = CLUSTER.new_space();
    let old = Behind::replica(&space);
    space.apply(&trial("kept", &[]));
    space.wait_ready("trial/kept");
    let new = Behind::replica(&space);
    let stalled = new.inject(Stall, &[Watch], "trials");
    space.apply(&trial("gone", &[]));
    space.wait_ready("trial/gone");
    space.run("delete trial/gone");

    old.operator.signal("TERM");
    new.operator.wait_for_log("running kept");
    drop(stalled);
    space.apply(&trial("later", &[]));
    space.wait_ready("trial/later");
    // Even a change that is undone before its reconcile would have been queued.
    let queued = new
        .operator
        .metric("workqueue_adds_total{controller=\"trial\"");
    assert_eq!(queued, 2.0);
}

#[test]
fn a_child_that_the_spec_wants_again_is_not_deleted() {
    for dropping in ["ratio 1", "delete m"] {
        let space = CLUSTER.new_space();
        let it = unhurried(&space);
        space.apply(&trial("t", &[&map("v")]));
        space.wait_ready("trial/t");
        pause(&space, &it.operator, "t", &[], &[dropping]);
        it.silence("trials");
        space.apply(&trial("t", &[&map("v")]));
        resume(&space, "t");
        space.wait_ready("trial/t");
        assert_eq!(it.count("delete"), 0, "{dropping}");
    }
}

#[test]
fn a_child_is_not_pruned_for_what_a_stale_watch_of_another_kind_shows() {
    let space = CLUSTER.new_space();
    let it = unhurried(&space);
    space.apply(&config_map("flag", "up"));
    let script = ["stop-without flag", &map("v")];
    space.apply(&trial("t", &script));
    space.wait_ready("trial/t");
    pause(&space, &it.operator, "t", &[], &script);
    space.run("delete configmap/flag");
    space.apply(&trial("witness", &["count flag"]));
    space.wait("trial/witness", |it| it["status"]["seen"] == "0");
    it.silence("configmaps");
    space.apply(&config_map("flag", "up"));
    resume(&space, "t");
    space.wait_ready("trial/t");
    assert_eq!(it.count("delete"), 0);
}

#[test]
fn a_child_that_was_given_away_is_not_pruned() {
    let space = CLUSTER.new_space();
    let it = unhurried(&space);
    space.apply(&trial("t", &[&map("v")]));
    space.wait_ready("trial/t");
    it.silence("configmaps");
    space.patch(
        "configmap/m",
        json!({"metadata": {"ownerReferences": null}}),
    );
    space.apply(&trial("t", &[]));
    space.wait_ready("trial/t");
    assert_eq!(space.names("configmaps"), ["m"]);
}

#[test]
fn the_children_of_an_owner_whose_deletion_is_unseen_stay_gone() {
    for status_fails in [false, true] {
        let space = CLUSTER.new_space();
        let it = unhurried(&space);
        let _failing = status_fails.then(|| it.inject(Status(500), &[Write], "trials/status"));
        pause(&space, &it.operator, "t", &[], &[&map("v")]);
        it.silence("trials");
        resume(&space, "t");
        space.wait_for("configmap/m");
        space.run("delete trial/t");
        // Once it has dealt with a later object, it has heard of the deletion.
        space.apply(&trial("marker", &[&apply(&config_map("marker", "v"))]));
        let creations = || (it.count("configmaps m 201"), it.count("marker 201"));
        assert_eq!(until(creations, |it| it.0 + it.1 > 1), (1, 1));
        space.wait_gone("configmap/m");
    }
}

#[test]
fn a_spec_that_goes_back_is_applied_though_the_childs_watch_is_silent() {
    for reply_is_lost in [false, true] {
        let space = CLUSTER.new_space();
        let it = Behind::start(&space, "");
        space.apply(&trial("t", &[&map("A")]));
        space.wait_ready("trial/t");
        it.silence("configmaps");
        let losing = reply_is_lost.then(|| it.inject(LoseReply, &[Write], "configmaps"));
        space.apply(&trial("t", &[&map("B")]));
        space.wait("configmap/m", |it| it["data"]["key"] == "B");
        drop(losing);
        space.apply(&trial("t", &[&map("A")]));
        space.wait_ready("trial/t");
        assert_eq!(space.get("configmap/m")["data"]["key"], "A");
    }
}

#[test]
fn an_edit_that_lies_unseen_under_our_own_status_is_reconciled() {
    let space = CLUSTER.new_space();
    let it = unhurried(&space);
    pause(&space, &it.operator, "t", &[], &[]);
    it.silence("trials");
    space.apply(&trial("t", &[&map("v")]));
    resume(&space, "t");
    space.wait_ready("trial/t");
}

#[test]
fn a_write_that_arrives_late_does_not_take_a_child_back() {
    let space = CLUSTER.new_space();
    let old = Behind::start(&space, "");
    space.apply(&trial("t", &[&map("A")]));
    space.wait_ready("trial/t");
    let stalled = old.inject(Stall, &[Write], "configmaps");
    space.apply(&trial("t", &[&map("B")]));
    until(|| stalled.hits(), |hits| *hits > 0);
    old.operator.signal("KILL");
    space.apply(&trial("t", &[&map("C")]));
    let _new = Behind::start(&space, "");
    space.wait_ready("trial/t");
    drop(stalled);
    until(|| old.count("configmaps m"), |count| *count > 1);
    assert_eq!(old.count("configmaps m 200"), 0);
}

#[test]
fn a_child_that_loses_its_owner_during_the_reconcile_that_wrote_it_is_repaired() {
    let space = CLUSTER.new_space();
    let it = unhurried(&space);
    pause(&space, &it.operator, "t", &[&map("v")], &[]);
    space.patch(
        "configmap/m",
        json!({"metadata": {"ownerReferences": null}}),
    );
    resume(&space, "t");
    space.wait("configmap/m", |it| {
        it["metadata"]["ownerReferences"][0]["name"] == "t"
    });
}

#[test]
fn creating_updating_and_resting_cost_no_read() {
    let (space, account, operator) = crate::start(&LAB, "--resync-period=1");
    for value in ["A", "B"] {
        space.apply(&trial("t", &[&map(value)]));
        space.wait_ready("trial/t");
    }
    until(
        || operator.log().matches("running t").count(),
        |runs| *runs >= 4,
    );
    assert_eq!(account.writes().len(), 4, "{:?}", account.writes());
    let requests = account.requests();
    let of_trials = requests
        .iter()
        .filter(|it| it["objectRef"]["resource"] == "trials");
    let reads = of_trials.filter(|it| it["verb"] == "get" || it["verb"] == "list");
    // One list fills the cache of owners, and the other that of the Trials that are children.
    assert_eq!(Vec::from_iter(reads.map(|it| &it["verb"])), ["list"; 2]);
    assert!(
        !requests
            .iter()
            .any(|it| it["verb"] == "get" && it["objectRef"]["name"] == "m")
    );
}

#[test]
fn a_few_schedules_of_the_campaign_break_no_promise() {
    campaign::run(&CLUSTER, Cast::Ledger, 0..6, Pace::BESIDE_OTHER_TESTS);
}

#[test]
fn a_few_schedules_break_no_promise_of_the_other_writers() {
    campaign::run(&CLUSTER, Cast::Journal, 0..4, Pace::BESIDE_OTHER_TESTS);
}
