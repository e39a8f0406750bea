//! Seeded schedules of faults, edits and failovers against two replicas, each judged by the
//! promises of docs/guarantees.md.

mod admin;
mod backup;
mod cast;
mod history;
mod judge;
mod rehearsal;
mod schedule;

use std::{
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{Account, Cluster, operators::ANNEX};
pub use cast::Cast;
use rehearsal::Rehearsal;
use schedule::Schedule;

/// A schedule takes the API server for healthy once its faults are lifted. One that is starved of
/// CPU misses the shortened deadlines, and the lists that follow starve it further.
#[derive(Clone, Copy)]
pub struct Pace {
    at_once: usize,
    speed: u32,
}

impl Pace {
    pub const ALONE: Self = Self {
        at_once: 16,
        speed: 10,
    };
    pub const BESIDE_OTHER_TESTS: Self = Self {
        at_once: 2,
        speed: 5,
    };
}

/// Runs the schedules of `seeds`, or those of `SEEDS=first..end`.
pub fn run(cluster: &Cluster, cast: Cast, seeds: Range<u64>, pace: Pace) {
    let seeds = std::env::var("SEEDS").map_or(seeds, |text| {
        let (first, end) = text.split_once("..").expect("SEEDS is first..end");
        first.parse().unwrap()..end.parse().unwrap()
    });
    assert!(!seeds.is_empty());
    let speed = std::env::var("SPEED").map_or(pace.speed, |it| it.parse().unwrap());
    let account = Account::powerless(&ANNEX, &cluster.space("default"));
    account.grant(None, &["role", "leader_election"], |_| true);

    let (next, failed) = (AtomicU64::new(seeds.start), Mutex::new(Vec::new()));
    let with_late_writes = AtomicU64::new(0);
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < seeds.end
        {
            let schedule = Schedule::draw(seed, cast);
            let record = Rehearsal::new(&account, cast, speed).play(&schedule);
            with_late_writes.fetch_add(record.has_late_writes.into(), Ordering::Relaxed);
            let violations = judge::violations(&record);
            if !violations.is_empty() {
                let (violations, logs) = (violations.join("\n  "), &record.logs);
                eprintln!(
                    "{cast:?} seed {seed} breaks a promise:\n  {violations}\n{schedule}{logs}"
                );
                failed.lock().unwrap().push(seed);
            }
        }
    };
    std::thread::scope(|scope| (0..pace.at_once).for_each(|_| drop(scope.spawn(work))));
    let (failed, count) = (failed.into_inner().unwrap(), seeds.end - seeds.start);
    println!(
        "{count} {cast:?} schedules, of which {with_late_writes:?} had a write land after its deadline"
    );
    assert!(
        failed.is_empty(),
        "the seeds {failed:?} failed; to run one again: SEEDS={}..{} SPEED={speed} make test-stress ONLY=campaign",
        failed[0],
        failed[0] + 1
    );
}
