use crate::{
    CLUSTER,
    support::{failover::*, *},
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
    let (_space, mut old, new) = pair(&CLUSTER, PATIENCE);
    old.operator.signal("TERM");
    new.takes_over_within(PATIENCE);
    let exit = until(|| old.operator.process.exit_status(), Option::is_some);
    assert!(exit.unwrap().success());
    assert_no_overlap(&old, &new);
    assert!(!waited_for_expiry(&old, &new));
}
