use std::{pin::Pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt};
use serde_json::json;
use tokio::time::{Instant, advance, timeout};

use super::{Queue, Version};
use crate::{
    cluster::cache::CacheEvent,
    decisions::requeue::Work::{self, PublishWait, Reconcile},
    model::object::{Key, Object},
    telemetry::metrics::ControllerMetrics,
    tests::{named, seconds},
};

const YEAR: u64 = 365 * 24 * 3600;

struct Dispatcher {
    queue: Queue,
    due: Pin<Box<dyn Stream<Item = Key>>>,
}

impl Dispatcher {
    fn new() -> Self {
        let queue = Queue::new(ControllerMetrics::new(&Default::default(), "test", 1));
        let due = Box::pin(queue.open());
        Self { queue, due }
    }

    /// With `a` being reconciled.
    async fn running() -> Self {
        let mut this = Self::new();
        this.change("a", 1);
        assert_eq!(this.next().await, Some((0, key("a"), Reconcile)));
        this
    }

    fn change(&self, name: &str, version: u8) {
        self.queue.notify(&key(name), stored(&at(name, version)));
    }

    /// Starts the next piece of work, with the seconds until then; `None` if a year passes.
    async fn next(&mut self) -> Option<(u64, Key, Work)> {
        let started = Instant::now();
        loop {
            let key = timeout(seconds(YEAR), self.due.next()).await.ok()??;
            if let Some(work) = self.queue.start(&key) {
                return Some((started.elapsed().as_secs(), key, work));
            }
        }
    }
}

fn stored(object: &Object) -> CacheEvent<'_> {
    CacheEvent {
        previous: None,
        object,
        is_removal: false,
    }
}

fn key(name: &str) -> Key {
    Key::new("home", name)
}

fn at(name: &str, version: u8) -> Arc<Object> {
    named(name, json!({"resourceVersion": version.to_string()}))
}

#[tokio::test(start_paused = true)]
async fn changes_to_a_waiting_object_make_one_reconcile_in_order_of_arrival() {
    let mut it = Dispatcher::new();
    for (name, version) in [("b", 1), ("a", 2), ("b", 3)] {
        it.change(name, version);
    }
    assert_eq!(it.queue.depth(), 2);
    for name in ["b", "a"] {
        assert_eq!(it.next().await, Some((0, key(name), Reconcile)));
        it.queue.finish(&key(name), &[], None, Duration::ZERO);
    }
    assert_eq!((it.next().await, it.queue.depth()), (None, 0));
}

#[tokio::test(start_paused = true)]
async fn a_change_during_a_reconcile_waits_for_its_end_and_then_for_nothing() {
    let mut it = Dispatcher::running().await;
    it.change("a", 2);
    assert_eq!(it.next().await, None);
    it.queue.finish(
        &key("a"),
        &[],
        Some((seconds(60), PublishWait)),
        Duration::ZERO,
    );
    assert_eq!(it.next().await, Some((0, key("a"), Reconcile)));
}

#[tokio::test(start_paused = true)]
async fn only_a_reconciles_own_writes_leave_its_backoff_whole() {
    let recreated = named("a", json!({"resourceVersion": "2", "uid": "new"}));
    for (changes, expected) in [
        (vec![at("a", 2)], 60),
        (vec![at("a", 2), at("a", 3)], 0),
        (vec![at("child", 2)], 0),
        (vec![recreated], 0),
    ] {
        let mut it = Dispatcher::running().await;
        for change in changes {
            it.queue.notify(&key("a"), stored(&change));
        }
        let own = [Version::of(&at("a", 2))];
        it.queue.finish(
            &key("a"),
            &own,
            Some((seconds(60), Reconcile)),
            Duration::ZERO,
        );
        assert_eq!(it.next().await, Some((expected, key("a"), Reconcile)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_timer_runs_its_work_and_is_no_depth_until_then() {
    let mut it = Dispatcher::running().await;
    it.queue.finish(
        &key("a"),
        &[],
        Some((seconds(3), PublishWait)),
        Duration::ZERO,
    );
    assert_eq!(it.queue.depth(), 0);
    assert_eq!(it.next().await, Some((3, key("a"), PublishWait)));
}

#[tokio::test(start_paused = true)]
async fn a_change_replaces_a_timer_whether_or_not_that_is_due() {
    for pause in [1, 100] {
        let mut it = Dispatcher::running().await;
        it.queue.finish(
            &key("a"),
            &[],
            Some((seconds(60), PublishWait)),
            Duration::ZERO,
        );
        advance(seconds(pause)).await;
        it.change("a", 2);
        assert_eq!(it.next().await, Some((0, key("a"), Reconcile)));
        it.queue.finish(&key("a"), &[], None, Duration::ZERO);
        assert_eq!(it.next().await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn an_endless_delay_is_cut_to_half_a_year() {
    let mut it = Dispatcher::running().await;
    it.queue.finish(
        &key("a"),
        &[],
        Some((Duration::MAX, Reconcile)),
        Duration::ZERO,
    );
    assert_eq!(
        it.next().await,
        Some((180 * 24 * 3600, key("a"), Reconcile))
    );
}

#[tokio::test(start_paused = true)]
async fn nothing_is_queued_between_two_terms_as_leader() {
    let mut it = Dispatcher::running().await;
    it.change("b", 1);
    it.queue.close();
    it.change("c", 1);
    assert_eq!(it.queue.depth(), 0);
    it.due = Box::pin(it.queue.open());
    it.change("a", 2);
    assert_eq!(it.next().await, Some((0, key("a"), Reconcile)));
    assert_eq!(it.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn the_removal_of_a_version_that_the_reconcile_wrote_is_a_change() {
    let mut it = Dispatcher::running().await;
    let object = &*at("child", 2);
    it.queue.notify(
        &key("a"),
        CacheEvent {
            previous: None,
            object,
            is_removal: true,
        },
    );
    it.queue
        .finish(&key("a"), &[Version::of(object)], None, Duration::ZERO);
    assert_eq!(it.next().await, Some((0, key("a"), Reconcile)));
}

#[tokio::test(start_paused = true)]
async fn a_change_during_or_after_a_failure_waits_for_the_hold() {
    for is_during in [true, false] {
        let mut it = Dispatcher::running().await;
        if is_during {
            it.change("a", 2);
        }
        it.queue
            .finish(&key("a"), &[], Some((seconds(60), Reconcile)), seconds(2));
        it.change("a", 3);
        assert_eq!(it.next().await, Some((2, key("a"), Reconcile)));
    }
}

#[tokio::test(start_paused = true)]
async fn changes_overtake_the_backlog_which_still_gets_every_fourth_turn() {
    let mut it = Dispatcher::new();
    let mut order = String::new();
    "abcd"
        .chars()
        .for_each(|name| it.queue.add(&key(&name.to_string())));
    "d123456"
        .chars()
        .for_each(|name| it.change(&name.to_string(), 1));
    while let Some((_, key, _)) = it.next().await {
        order += &key.name;
        it.queue.finish(&key, &[], None, Duration::ZERO);
    }
    assert_eq!(order, "d12a345b6c");
}

#[tokio::test(start_paused = true)]
async fn a_change_overtakes_timers_that_are_due() {
    let mut it = Dispatcher::new();
    for name in ["a", "b", "c"] {
        it.change(name, 1);
        it.next().await;
        it.queue.finish(
            &key(name),
            &[],
            Some((seconds(1), Reconcile)),
            Duration::ZERO,
        );
    }
    advance(seconds(2)).await;
    it.change("z", 1);
    let first = [it.next().await, it.next().await].map(|next| next.unwrap().1);
    assert!(first.contains(&key("z")), "{first:?}");
}

#[tokio::test(start_paused = true)]
async fn what_an_overtaken_request_leaves_behind_neither_hastens_nor_loses_a_timer() {
    for is_timer in [true, false] {
        let mut it = Dispatcher::running().await;
        it.queue.finish(
            &key("a"),
            &[],
            is_timer.then_some((seconds(5), Reconcile)),
            Duration::ZERO,
        );
        if !is_timer {
            it.queue.add(&key("a"));
        }
        it.change("a", 2);
        assert_eq!(it.next().await, Some((0, key("a"), Reconcile)));
        it.queue.finish(
            &key("a"),
            &[],
            Some((seconds(60), PublishWait)),
            Duration::ZERO,
        );
        assert_eq!(it.next().await, Some((60, key("a"), PublishWait)));
        assert_eq!(it.next().await, None);
    }
}
