//! The timing of an election, on a paused clock. What the API server makes of the requests is the
//! cluster suite's to show.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    time::Duration,
};

use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use serde_json::{Value, json};
use tokio::time::{Instant, advance, sleep, timeout};

use super::{Candidate, Elector, Leadership, elector::Lock};
use crate::tests::{refusal, seconds};

#[derive(Clone, Copy, Default)]
enum Link {
    #[default]
    Working,
    Refusing,
    Hanging,
    /// A write lands at once, and its reply takes this many seconds.
    SlowReplies(u64),
}

/// One replica's way to a compare-and-swap cell.
struct Replica<'a> {
    name: &'static str,
    cell: &'a RefCell<Option<Lease>>,
    link: Cell<Link>,
    leadership: Leadership,
}

impl<'a> Replica<'a> {
    fn pair(cell: &'a RefCell<Option<Lease>>) -> [Self; 2] {
        ["first", "second"].map(|name| Self {
            name,
            cell,
            link: Cell::default(),
            leadership: Leadership::default(),
        })
    }

    fn elector(&self) -> Elector<'_, &Self> {
        Elector::new(self, candidate(self.name), &self.leadership)
    }

    async fn leading(&self) -> Elector<'_, &Self> {
        let mut elector = self.elector();
        elector.acquire().await;
        elector
    }
}

impl Lock for &Replica<'_> {
    async fn read(&self, _: &str) -> kube::Result<Option<Lease>> {
        match self.link.get() {
            Link::Refusing => Err(refusal(403, json!({}))),
            Link::Hanging => pending().await,
            _ => Ok(self.cell.borrow().clone()),
        }
    }

    async fn write(&self, _: &str, lease: &Lease) -> kube::Result<Lease> {
        let stored = self.cell.borrow().clone();
        let version = stored.and_then(|lease| lease.metadata.resource_version);
        if version != lease.metadata.resource_version {
            return Err(refusal(409, json!({})));
        }
        let mut lease = lease.clone();
        lease.metadata.resource_version = Some(version.unwrap_or_default() + "1");
        // The wall clock is not paused, but may be too coarse to tell two renewals apart.
        lease.spec.as_mut().unwrap().strategy = lease.metadata.resource_version.clone();
        self.cell.replace(Some(lease.clone()));
        if let Link::SlowReplies(delay) = self.link.get() {
            sleep(seconds(delay)).await;
        }
        Ok(lease)
    }
}

fn candidate(identity: &str) -> Candidate {
    Candidate::new("shop", identity, "lock")
}

fn lease(spec: Value) -> Lease {
    serde_json::from_value(json!({"metadata": {"name": "lock"}, "spec": spec})).unwrap()
}

async fn time_of(work: impl Future) -> Duration {
    let started = Instant::now();
    timeout(seconds(3600), work).await.ok().unwrap();
    started.elapsed()
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_renews_is_never_replaced() {
    let cell = RefCell::default();
    let [first, second] = Replica::pair(&cell);
    let mut leader = first.leading().await;
    tokio::select! {
        () = leader.keep() => panic!("it lost the lease"),
        _ = second.leading() => panic!("it was replaced"),
        () = sleep(seconds(600)) => {}
    }
    assert!(first.leadership.is_held() && !second.leadership.is_held());
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_cannot_renew_stops_five_seconds_before_another_starts() {
    for link in [Link::Refusing, Link::Hanging] {
        let cell = RefCell::default();
        let [first, second] = Replica::pair(&cell);
        let mut leader = first.leading().await;
        first.link.set(link);
        let times = tokio::join!(time_of(leader.keep()), time_of(second.leading()));
        assert_eq!(times, (seconds(10), seconds(15)));
        assert!(!first.leadership.is_held() && second.leadership.is_held());
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_does_not_end_the_leadership() {
    let cell = RefCell::default();
    let [first, _] = Replica::pair(&cell);
    let mut leader = first.leading().await;
    first.link.set(Link::Hanging);
    let outage = async {
        sleep(seconds(6)).await;
        first.link.set(Link::Working);
    };
    let (kept, ()) = tokio::join!(timeout(seconds(60), leader.keep()), outage);
    assert!(kept.is_err() && first.leadership.is_held());
}

#[tokio::test(start_paused = true)]
async fn the_deadline_counts_from_the_request_and_not_from_its_reply() {
    let cell = RefCell::default();
    let [first, _] = Replica::pair(&cell);
    first.link.set(Link::SlowReplies(4));
    let mut leader = first.leading().await;
    first.link.set(Link::Refusing);
    assert_eq!(time_of(leader.keep()).await, seconds(6));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_was_paused_past_its_deadline_does_not_renew() {
    let cell = RefCell::default();
    let [first, _] = Replica::pair(&cell);
    let mut leader = first.leading().await;
    let before = cell.borrow().clone();
    tokio::join!(biased; leader.keep(), advance(seconds(11)));
    assert!(!first.leadership.is_held());
    assert_eq!(*cell.borrow(), before);
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_lease_was_taken_stops_at_its_next_renewal() {
    let cell = RefCell::default();
    let [first, _] = Replica::pair(&cell);
    let mut leader = first.leading().await;
    cell.replace(Some(lease(json!({"holderIdentity": "other"}))));
    assert_eq!(time_of(leader.keep()).await, seconds(2));
    assert!(!first.leadership.is_held());
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_is_taken_at_the_next_poll() {
    let cell = RefCell::default();
    let [first, second] = Replica::pair(&cell);
    let mut leader = first.leading().await;
    let shutdown = async {
        sleep(Duration::from_millis(3500)).await;
        leader.release().await;
    };
    let ((), waited) = tokio::join!(shutdown, time_of(second.leading()));
    assert_eq!(waited, seconds(4));
    assert!(!first.leadership.is_held());

    let taken = cell.borrow().clone();
    leader.release().await;
    assert_eq!(*cell.borrow(), taken);
}

#[tokio::test(start_paused = true)]
async fn deleting_the_lease_does_not_cut_a_standbys_wait_short() {
    let cell = RefCell::default();
    let [first, second] = Replica::pair(&cell);
    first.leading().await;
    let deletion = async {
        sleep(seconds(3)).await;
        cell.take();
    };
    let ((), waited) = tokio::join!(deletion, time_of(second.leading()));
    assert_eq!(waited, seconds(15));
}

#[test]
fn the_wait_is_what_the_holder_asked_for_whatever_its_clock_says() {
    let long_ago = "2001-01-01T00:00:00.000000Z";
    for (spec, wait) in [
        (json!(null), 0),
        (json!({"holderIdentity": ""}), 0),
        (json!({"holderIdentity": "me"}), 0),
        (json!({"holderIdentity": "other"}), 15),
        (
            json!({"holderIdentity": "other", "renewTime": long_ago}),
            15,
        ),
        (
            json!({"holderIdentity": "other", "leaseDurationSeconds": 137}),
            137,
        ),
        (
            json!({"holderIdentity": "other", "leaseDurationSeconds": -1}),
            15,
        ),
    ] {
        let mut me = candidate("me");
        let start = Instant::now();
        me.observe(lease(spec.clone()), start);
        let first = (0..200).find(|after| me.may_claim(start + seconds(*after)));
        assert_eq!(first, Some(wait), "{spec}");
    }
}

#[test]
fn only_a_change_of_holder_counts_as_a_transition() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let created = candidate("first").claim(None, at(1));
    let renewed = candidate("first").claim(Some(created.clone()), at(2));
    let taken = candidate("second").claim(Some(renewed.clone()), at(3));
    let metadata = json!({"name": "lock", "labels": {"app.kubernetes.io/name": "shop"}});
    for (lease, holder, transitions, acquired, renewed) in [
        (created, "first", 0, 1, 1),
        (renewed, "first", 0, 1, 2),
        (taken, "second", 1, 3, 3),
    ] {
        let time = |second| format!("1970-01-01T00:00:0{second}.000000Z");
        let spec = json!({
            "holderIdentity": holder,
            "leaseDurationSeconds": 15,
            "leaseTransitions": transitions,
            "acquireTime": time(acquired),
            "renewTime": time(renewed),
        });
        assert_eq!(
            (json!(lease.metadata), json!(lease.spec)),
            (metadata.clone(), spec)
        );
    }
}
