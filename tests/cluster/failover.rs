use crate::{
    CLUSTER,
    support::{failover::*, operators::*, *},
};

#[test]
fn the_standby_takes_over_once_the_lease_of_a_killed_leader_has_run_out() {
    let (_space, old, new) = pair(&CLUSTER, PATIENCE);
    old.operator.signal("KILL");
    new.takes_over_within(PATIENCE);
    new.operator.wait_for_log("the leader task counted");
    assert_no_overlap(&old, &new);
    assert!(waited_for_expiry(&old, &new));
}

#[test]
fn a_terminated_leader_finishes_its_work_and_then_hands_over() {
    let (space, mut old, new) = pair(&CLUSTER, PATIENCE);
    let last_step = apply(&config_map("last", "x"));
    pause(&space, &old.operator, "running", &[], &[&last_step]);
    old.operator.signal("TERM");
    old.operator.wait_for_log("stopping");
    resume(&space, "running");
    new.takes_over_within(PATIENCE);
    let exit = until(|| old.operator.process.exit_status(), Option::is_some);
    assert!(exit.unwrap().success());
    assert_has(old.account.writes().join("\n"), &["configmaps last 201"]);
    assert_no_overlap(&old, &new);
    assert!(!waited_for_expiry(&old, &new));
}
