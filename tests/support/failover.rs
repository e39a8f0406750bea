//! Two replicas that compete for one Lease, each under the generated roles.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    Account, Cluster, Running, Space, assert_lacks,
    operators::{LAB, trial},
    received_at, seconds, until, within,
};

pub struct Replica {
    pub account: Account,
    pub operator: Running,
}

/// A leader that writes ten times a second, some of it from the middle of a reconcile, and a standby.
pub fn pair(cluster: &Cluster, limit: Duration) -> (Space, Replica, Replica) {
    let space = cluster.new_space();
    let leader = Replica::start(&space);
    space.create_all([
        trial("quick", &["stamp quick", "requeue 100"]),
        // Whenever the leader is stopped, this one is part-way and has a write still to make.
        trial("slow", &["sleep 2", "stamp slow", "requeue 1"]),
    ]);
    leader.takes_over_within(limit);
    let standby = Replica::start(&space);
    until(
        || standby.lease_requests(&["get"]).len(),
        |looks| *looks >= 4,
    );
    assert!(!standby.leads());
    assert_eq!(standby.account.writes(), [""; 0]);
    assert_lacks(standby.operator.log(), &["leader task"]);
    (space, leader, standby)
}

/// Judges after three more renewals, by when a slow reconcile of the old leader would have written.
#[track_caller]
pub fn assert_no_overlap(old: &Replica, new: &Replica) {
    let before = new.lease_writes().len();
    until(|| new.lease_writes().len(), |now| *now >= before + 3);
    let last = old.write_times().into_iter().max().unwrap();
    let first = new.write_times().into_iter().min().unwrap();
    assert!(
        last < first,
        "the old leader wrote at {last}, and the new one at {first}"
    );
}

/// Whether the new leader let the old one's last write to the Lease run out.
pub fn waited_for_expiry(old: &Replica, new: &Replica) -> bool {
    let lease = old.account.space.list("leases").remove(0);
    let duration = seconds(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap());
    new.lease_writes()[0] >= *old.lease_writes().last().unwrap() + duration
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

    pub fn leads(&self) -> bool {
        self.operator.metric("leader_election_master_status") == 1.0
    }

    #[track_caller]
    pub fn takes_over_within(&self, limit: Duration) {
        let busy = || self.account.writes().len();
        within(
            limit,
            || (self.leads(), busy()),
            |(leads, writes)| *leads && *writes > 0,
        );
    }

    fn write_times(&self) -> Vec<Timestamp> {
        self.account
            .write_requests()
            .iter()
            .map(received_at)
            .collect()
    }

    fn lease_writes(&self) -> Vec<Timestamp> {
        self.lease_requests(&["create", "update", "patch"])
    }

    /// When those that succeeded were made.
    fn lease_requests(&self, verbs: &[&str]) -> Vec<Timestamp> {
        let mut requests = self.account.requests();
        requests.retain(|it| {
            it["objectRef"]["resource"] == "leases"
                && verbs.iter().any(|verb| it["verb"] == *verb)
                && matches!(it["responseStatus"]["code"].as_u64(), Some(200 | 201))
        });
        requests.iter().map(received_at).collect()
    }
}
