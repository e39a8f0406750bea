use std::thread::sleep;

use serde_json::Value;

use crate::support::{operators::*, *};

struct Replica {
    account: Account,
    operator: Running,
}

impl Replica {
    fn start(space: &Space) -> Self {
        let account = Account::powerless(&LAB, space);
        account.grant(Some(&space.name), &["role", "leader_election"], |_| true);
        let operator = account.run(&format!(
            "--leader-elect --leader-election-namespace={}",
            space.name
        ));
        Self { account, operator }
    }

    fn leads(&self) -> bool {
        self.operator.metric("leader_election_master_status") == 1.0
    }

    #[track_caller]
    fn takes_over_within(&self, limit: u64) {
        let busy = || self.account.writes().len();
        within(
            seconds(limit),
            || (self.leads(), busy()),
            |(leads, writes)| *leads && *writes > 0,
        );
    }

    fn write_times(&self) -> Vec<String> {
        let time = |it: &Value| it["requestReceivedTimestamp"].as_str().unwrap().to_owned();
        self.account.write_requests().iter().map(time).collect()
    }
}

/// A leader that writes ten times a second, some of it from the middle of a reconcile, and a standby.
fn pair(cluster: &Cluster) -> (Space, Replica, Replica) {
    let space = cluster.new_space();
    let leader = Replica::start(&space);
    space.create_all([
        trial("quick", &["stamp quick", "requeue 100"]),
        trial("slow", &["sleep 2", "stamp slow", "requeue 1"]),
    ]);
    leader.takes_over_within(20);
    let standby = Replica::start(&space);
    sleep(seconds(3));
    assert!(!standby.leads());
    assert_eq!(standby.account.writes(), [""; 0]);
    assert_lacks(standby.operator.log(), &["leader task"]);
    (space, leader, standby)
}

#[track_caller]
fn assert_no_overlap(old: &Replica, new: &Replica) {
    sleep(seconds(4));
    assert!(old.write_times().iter().max() < new.write_times().iter().min());
}

#[test]
fn the_standby_takes_over_and_the_old_leader_stops() {
    let cluster = Cluster::start(&[&LAB.project]);
    let scenarios: [fn(Space, Replica, Replica); 4] = [killed, terminated, paused, denied];
    std::thread::scope(|scope| {
        for scenario in scenarios {
            let (space, old, new) = pair(&cluster);
            scope.spawn(move || scenario(space, old, new));
        }
    });
}

fn killed(_: Space, old: Replica, new: Replica) {
    old.operator.signal("KILL");
    new.takes_over_within(20);
    new.operator.wait_for_log("the leader task counted");
}

fn terminated(space: Space, old: Replica, new: Replica) {
    // The three seconds are the runtime's, and do not include a slow reconcile's draining.
    space.run("delete trial/slow");
    sleep(seconds(3));
    old.operator.signal("TERM");
    new.takes_over_within(3);
    assert_no_overlap(&old, &new);
}

fn paused(_: Space, old: Replica, new: Replica) {
    old.operator.signal("STOP");
    new.takes_over_within(20);
    old.operator.signal("CONT");
    old.operator.wait_for_log("lost the lease");
    assert_no_overlap(&old, &new);
    assert!(!old.leads());
}

fn denied(space: Space, old: Replica, new: Replica) {
    old.account.grant(Some(&space.name), &["role"], |_| true);
    new.takes_over_within(20);
    assert_no_overlap(&old, &new);

    old.account
        .grant(Some(&space.name), &["role", "leader_election"], |_| true);
    let before = old.account.writes().len();
    new.operator.signal("TERM");
    until(|| old.account.writes().len(), |now| *now > before);
}
