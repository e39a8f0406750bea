use std::sync::Arc;

use futures::FutureExt;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Cache, Notification, Subscriber};
use crate::{
    cluster::{
        expectation::Expectation,
        sync_state::{Refusal, RelistReason, SyncState},
    },
    model::{kind::Kind, object::Object},
    tests::{controller_reference, named, seconds},
};

fn at(version: u64) -> Arc<Object> {
    named("a", json!({"resourceVersion": version.to_string()}))
}

fn update(cache: &Cache, change: impl FnOnce(&mut SyncState)) {
    cache.update(&cache.informers[0], change);
}

fn filled() -> Cache {
    let cache = Cache::new(Kind::of::<ConfigMap>(), Default::default());
    update(&cache, SyncState::begin_list);
    cache.put(&at(5));
    update(&cache, |sync| sync.end_list(5));
    cache
}

#[tokio::test(start_paused = true)]
async fn only_a_list_that_began_after_a_relist_was_requested_counts() {
    let cache = filled();
    assert!(!cache.is_behind());
    cache.request_relist(RelistReason::Silent);
    update(&cache, SyncState::begin_list);
    cache.request_relist(RelistReason::Starting);
    sleep(seconds(7)).await;
    assert_eq!(cache.unlistable_for(), seconds(7));
    update(&cache, |sync| sync.got_page(1));
    update(&cache, |sync| sync.end_list(6));
    assert_eq!(
        (cache.is_behind(), cache.unlistable_for()),
        (true, seconds(0))
    );
    update(&cache, SyncState::begin_list);
    update(&cache, |sync| sync.end_list(6));
    assert!(!cache.is_behind());
}

#[tokio::test(start_paused = true)]
async fn what_the_cache_already_shows_is_not_waited_for() {
    let other = named("b", json!({"resourceVersion": "9"}));
    for (expectation, expected) in [
        (Expectation::Reached(at(5)), true),
        (Expectation::Reached(at(6)), false),
        (Expectation::Reached(other.clone()), false),
        (Expectation::ReachedOrGone(at(6)), false),
        (Expectation::ReachedOrGone(other.clone()), true),
        (Expectation::Superseded(at(4)), true),
        (Expectation::Superseded(at(5)), false),
        (Expectation::Superseded(at(6)), false),
        (Expectation::Superseded(other), true),
        (Expectation::Relisted(at(5).key.clone()), false),
    ] {
        assert_eq!(
            filled().wait_for(&expectation).now_or_never().is_some(),
            expected
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_owes_a_change_is_replaced_after_5_silent_seconds_or_40_busy_ones() {
    for (pause, expected) in [(100, 5), (3, 40)] {
        let cache = filled();
        let started = Instant::now();
        let other_changes = async {
            loop {
                sleep(seconds(pause)).await;
                update(&cache, |sync| sync.delivered(6));
            }
        };
        let reflector = async {
            tokio::select! {
                () = cache.informers[0].relist_requested() => {}
                () = other_changes => {}
            }
            update(&cache, SyncState::begin_list);
            update(&cache, |sync| sync.end_list(0));
        };
        let expectation = Expectation::Reached(at(7));
        tokio::join!(cache.wait_for(&expectation), reflector);
        assert_eq!(started.elapsed(), seconds(expected));
    }
}

#[test]
fn a_refused_cache_is_not_read_unless_its_kind_has_gone_with_all_its_objects() {
    for (code, is_emptied, expected) in [(403, true, false), (404, false, false), (404, true, true)]
    {
        let cache = filled();
        let message = "no".to_owned();
        if is_emptied {
            cache.remove(at(6));
        }
        update(&cache, |sync| {
            sync.refusal = Some(Refusal { code, message })
        });
        cache.request_relist(RelistReason::Starting);
        assert_eq!(cache.require_readable(Some("home")).is_ok(), expected);
        assert!(!cache.is_behind());
    }
}

/// The revision of each change, and whether it is a removal.
#[derive(Default)]
struct Heard(Mutex<Vec<(u64, bool)>>);

impl Subscriber for Heard {
    fn notify(&self, _: usize, notification: Notification) {
        if let Notification::Changed(event) = notification {
            self.0
                .lock()
                .push((event.object.revision(), event.is_removal));
        }
    }
}

#[test]
fn a_change_of_owner_is_a_removal_from_the_old_one() {
    let cache = filled();
    let owners = json!([controller_reference("v1", "Pod", "p", "1")]);
    cache.put(&named(
        "a",
        json!({"resourceVersion": "6", "ownerReferences": owners}),
    ));
    let heard = Arc::<Heard>::default();
    cache.subscribe(Arc::<Heard>::downgrade(&heard), 0);
    cache.put(&at(7));
    cache.put(&at(7));
    assert_eq!(*heard.0.lock(), [(6, true), (7, false)]);
}

#[tokio::test(start_paused = true)]
async fn a_cache_is_unlistable_while_its_list_gets_no_further_and_is_slower_than_usual() {
    for (pages, usual, expected) in [([1, 2, 3], 0, 0), ([1, 1, 1], 0, 20), ([1, 1, 1], 7, 6)] {
        let cache = filled();
        update(&cache, |sync| sync.slowest_page = seconds(usual));
        cache.request_relist(RelistReason::Starting);
        for page in pages {
            sleep(seconds(10)).await;
            update(&cache, |sync| sync.got_page(page));
        }
        assert_eq!(cache.unlistable_for(), seconds(expected));
    }
}
