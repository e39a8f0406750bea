use crate::support::{failover::*, operators::*, *};

#[test]
fn the_standby_takes_over_and_the_old_leader_stops() {
    let cluster = Cluster::start(&[&LAB.project]);
    let scenarios: [fn(Space, Replica, Replica); 4] = [killed, terminated, paused, denied];
    std::thread::scope(|scope| {
        for scenario in scenarios {
            let (space, old, new) = pair(&cluster, seconds(20));
            scope.spawn(move || scenario(space, old, new));
        }
    });
}

fn killed(_: Space, old: Replica, new: Replica) {
    old.operator.signal("KILL");
    new.takes_over_within(seconds(20));
    new.operator.wait_for_log("the leader task counted");
}

fn terminated(space: Space, old: Replica, new: Replica) {
    // The three seconds are the runtime's, and do not include a slow reconcile's draining.
    space.run("delete trial/slow");
    until(
        || old.operator.metric("controller_runtime_active_workers"),
        |active| *active == 0.0,
    );
    old.operator.signal("TERM");
    new.takes_over_within(seconds(3));
    assert_no_overlap(&old, &new);
}

fn paused(_: Space, old: Replica, new: Replica) {
    old.operator.signal("STOP");
    new.takes_over_within(seconds(20));
    old.operator.signal("CONT");
    old.operator.wait_for_log("lost the lease");
    assert_no_overlap(&old, &new);
    assert!(!old.leads());
}

fn denied(space: Space, old: Replica, new: Replica) {
    old.account.grant(Some(&space.name), &["role"], |_| true);
    new.takes_over_within(seconds(20));
    assert_no_overlap(&old, &new);

    old.account
        .grant(Some(&space.name), &["role", "leader_election"], |_| true);
    let before = old.account.writes().len();
    new.operator.signal("TERM");
    until(|| old.account.writes().len(), |now| *now > before);
}
